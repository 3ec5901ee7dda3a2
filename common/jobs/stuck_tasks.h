// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <span>

#include "common/proc/stuck_task.h"

namespace cgreap {

// Looks at stuck tasks from a child process, because even /proc can block on one. Takes two seconds at most.
std::vector<StuckTask> examine_tasks(std::span<const Pid> pids);

}  // namespace cgreap
