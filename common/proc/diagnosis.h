// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <map>

#include "common/proc/mounts.h"
#include "common/proc/stuck_task.h"

namespace cgreap {

// What holds a stuck task, as told from its kernel stack and its files.

struct TaskMounts {
    std::vector<Mount> all;
    std::vector<Mount> in_use;            // those on which it has a file open
    std::optional<Mount> in_system_call;  // that of the file which its system call names
    std::map<dev_t, std::string> suspended_devices;
};

// Whether the stack shows a wait for a disk, a page or a frozen filesystem.
bool may_wait_for_local_storage(const StuckTask& task);

// Fills in the cause, the mount, the module and the device.
void diagnose(StuckTask& task, const TaskMounts& mounts);

// For the tasks of one job. Puts those first whose own stack shows a cause, and gives that cause to those that only
// wait for a lock.
void share_evidence(std::vector<StuckTask>& tasks);

// Whether a task with this cause can end by itself, so that it is worth looking whether it gets anywhere.
bool may_end_by_itself(StuckCause cause);

}  // namespace cgreap
