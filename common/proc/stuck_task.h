// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/base/ids.h"
#include "common/base/names.h"

namespace cgreap {

enum class StuckCause {
    unknown,
    nfs,
    lustre,
    gpfs,
    fuse,
    block_io,
    gpu_driver,
    frozen,
    exiting,
    cephfs,
    beegfs,
    weka,
    rdma,
    core_dump,
    kernel_module,
    suspended_device,
    frozen_filesystem,
};
constexpr auto names(StuckCause /*unused*/) {
    return std::array{
        "unknown",          "nfs",    "lustre", "gpfs", "fuse", "block_io",  "gpu_driver",    "frozen",
        "exiting",          "cephfs", "beegfs", "weka", "rdma", "core_dump", "kernel_module", "suspended_device",
        "frozen_filesystem"};
}

struct StuckTask {
    Pid pid{};
    std::string command;
    char state = '?';
    std::string wait_channel;
    std::vector<std::string> stack;  // innermost first, as "function" or "function[module]"
    StuckCause cause = StuckCause::unknown;
    // Each of these is empty where it cannot be told.
    std::string mount;
    std::string module;                   // the innermost kernel module in the stack
    std::string device;                   // the name of a suspended device-mapper device
    std::optional<Pid> cause_taken_from;  // another task of the job, whose stack shows the cause
    bool makes_progress = false;

    static void each_field(auto& task, auto visit) {
        visit("pid", task.pid);
        visit("command", task.command);
        visit("state", task.state);
        visit("wchan", task.wait_channel);
        visit("stack", task.stack);
        visit("cause", task.cause);
        visit("mount", task.mount);
        visit("module", task.module);
        visit("device", task.device);
        visit("cause_taken_from", task.cause_taken_from);
        visit("makes_progress", task.makes_progress);
    }
};

std::vector<std::string> parse_kernel_stack(std::string_view text);

// The thread that keeps the process from ending. A leader that has exited is held up by another thread.
Pid blocked_thread(Pid pid);

// Whether the process was sent SIGKILL or has begun to exit, and is still there.
bool is_dying(Pid pid);

// Reads /proc and never the task's files. Even so it can wait for a lock of the task's, so call it in a child.
std::optional<StuckTask> examine_task(Pid pid);

}  // namespace cgreap
