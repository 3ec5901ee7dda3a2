// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <string>
#include <vector>

#include "common/base/names.h"
#include "common/proc/mounts.h"
#include "common/proc/process.h"

namespace cgreap {

enum class StuckCause { unknown, nfs, lustre, gpfs, fuse, block_io, gpu_driver, frozen, exiting };

constexpr auto names(StuckCause /*unused*/) {
    return std::array{"unknown", "nfs", "lustre", "gpfs", "fuse", "block_io", "gpu_driver", "frozen", "exiting"};
}

struct StuckTask {
    Pid pid{};
    std::string command;
    char state = '?';
    std::string wait_channel;
    std::vector<std::string> stack;  // innermost first, as "function" or "function[module]"
    StuckCause cause = StuckCause::unknown;
    std::string mount;  // empty where it cannot be told
};

std::vector<std::string> parse_kernel_stack(std::string_view text);

// Fills in the cause and the mount, from the task's stack and the mounts on which it has files open.
void diagnose(StuckTask& task, const std::vector<Mount>& all_mounts, const std::vector<Mount>& mounts_in_use);

// A thread of the process that is in D state, or else the process itself. A zombie leader is held up by such a thread.
Pid blocked_thread(Pid pid);

// Reads /proc and never the task's files. Even so it can wait for a lock of the task's, so call it in a child.
std::optional<StuckTask> examine_task(Pid pid);

}  // namespace cgreap
