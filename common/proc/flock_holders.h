// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <vector>

#include "common/base/ids.h"
#include "common/sys/dir.h"

namespace cgreap {

// The processes that have the descriptor with which the directory is locked by flock.
std::vector<Pid> flock_holders(const Dir& dir);

}  // namespace cgreap
