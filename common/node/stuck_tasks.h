// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <span>

#include "common/proc/stuck_task.h"

namespace cgreap {

// Examines some of the tasks, chosen so that each kind of wait is among them. It takes a little over two seconds at
// most, and a task that cannot be read in that time is given without its stack.
std::vector<StuckTask> examine_tasks(std::span<const Pid> pids);

}  // namespace cgreap
