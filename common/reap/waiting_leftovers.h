// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/jobs/node.h"

namespace cgreap {

// Removes what had to wait for a user's last job or process, where those have gone by now.
// A dry run gives the items too.
LeftoverList clean_waiting_leftovers(Node& node, bool dry_run);

}  // namespace cgreap
