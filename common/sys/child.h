// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <functional>

#include "common/sys/entry.h"

namespace cgreap {

// Work that is done in a child, or by a process that Slurm does not wait for.

// Collects whichever children have ended since they were abandoned.
void collect_ended_children();

// Starts a program in a session of its own, which has nothing of this process and is not waited for.
void start_detached(const std::vector<std::string>& command, const std::vector<std::string>& environment);

enum class LateChild { is_killed, goes_on };
std::optional<std::string> text_from_child(Deadline deadline, const std::function<std::string()>& work, LateChild late);

// Calls `work` in a child, for calls that may block in the kernel, and returns its result. Nothing if the deadline
// came first. An Error thrown there is thrown again here. The child has none of this process's descriptors, and so
// none of its locks.
template <class Work>
auto call_in_child(Deadline deadline, const Work& work, LateChild late = LateChild::is_killed) {
    const auto work_as_text = [&] { return to_text(work()); };
    const auto text = text_from_child(deadline, work_as_text, late);
    std::optional<decltype(work())> answer;
    if (text) from_text(*text, answer.emplace());
    return answer;
}

// Calls `work` in a child, and waits for as long as `keep_waiting` agrees. False if the child was abandoned.
bool supervise_child(const std::function<void()>& work, const std::function<bool()>& keep_waiting);

// Joins init's mount namespace. A process in a job's own would keep the job's private /tmp and /dev/shm alive.
void leave_mount_namespace();

// For a child process. Gives it the lowest share of the CPU.
void yield_cpu_to_jobs();

// Makes Ctrl-Z do nothing, for a process that takes locks on which others wait without a timeout.
void refuse_suspension();

}  // namespace cgreap
