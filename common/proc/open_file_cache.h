// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/proc/page_owners.h"

namespace cgreap {

// Who is charged for the cached pages of the files that living processes have open for reading.
// It reads nothing from storage, but it can wait for a file server, so call it in a child.
BytesByCgroup cache_of_open_files();

}  // namespace cgreap
