// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <span>
#include <vector>

#include "common/base/ids.h"
#include "common/sys/dir.h"

namespace cgreap {

// The processes in a cgroup and below it, sorted. Those of another pid namespace are left out.
std::vector<Pid> processes_below(const Dir& top);

// Whether any cgroup there lists a process, be it one that this pid namespace cannot see.
bool has_processes_below(const Dir& top);

// Kills those of the processes that are in the cgroup or below it.
void kill_members(const Dir& top, std::span<const Pid> pids);

// Kills the processes in a cgroup and below it, where the kernel has no cgroup.kill. Does not wait.
void kill_by_signal(const Dir& top);

}  // namespace cgreap
