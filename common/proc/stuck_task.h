// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <map>

#include "common/proc/mounts.h"
#include "common/sys/entry.h"

namespace cgreap {

CGREAP_NAMED_ENUM(StuckCause, unknown, nfs, lustre, gpfs, fuse, block_io, gpu_driver, frozen, exiting, cephfs, beegfs,
                  weka, rdma, core_dump, kernel_module, suspended_device, frozen_filesystem)

struct StuckTask {
    Pid pid{};
    std::string command;
    char state = '?';
    std::string wchan;
    std::vector<std::string> stack;  // innermost first, as "function" or "function[module]"
    StuckCause cause = StuckCause::unknown;
    // Each of these is empty where it cannot be told.
    std::string mount;
    std::string module;                   // the innermost kernel module in the stack
    std::string device;                   // the name of a suspended device-mapper device
    std::optional<Pid> cause_taken_from;  // another task of the job, whose stack shows the cause
    bool makes_progress = false;

    CGREAP_FIELDS(pid, command, state, wchan, stack, cause, mount, module, device, cause_taken_from, makes_progress)
};

std::vector<std::string> parse_kernel_stack(std::string_view text);

// The thread that keeps the process from ending. A leader that has exited is held up by another thread.
Pid blocked_thread(Pid pid);

// Whether the process was sent SIGKILL or has begun to exit, and is still there.
bool is_dying(Pid pid);

// Examines some of the tasks, chosen so that each kind of wait is among them. It takes a little over two seconds at
// most, and a task that cannot be read in that time is given without its stack.
std::vector<StuckTask> examine_tasks(std::span<const Pid> pids);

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
