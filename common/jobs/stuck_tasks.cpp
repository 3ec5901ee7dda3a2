// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/jobs/stuck_tasks.h"

#include "common/state/outcome.h"
#include "common/sys/child.h"

namespace cgreap {

std::vector<StuckTask> examine_tasks(std::span<const Pid> pids) {
    const Deadline deadline(2s);
    std::vector<StuckTask> tasks;
    for (const Pid pid : pids) {
        const auto look = [&] {
            const auto task = examine_task(pid);
            return task ? encode(*task) : "";
        };
        const auto text = deadline.passed() ? std::nullopt : call_in_child(Deadline(deadline.left() / 2), look);
        if (text) {
            for (const auto& entry : Entry::decode(*text)) tasks.push_back(decode_stuck_task(entry));
        } else if (const auto process = read_process(pid)) {
            tasks.push_back({.pid = pid, .command = process->command, .state = process->state});
        }
    }
    return tasks;
}

}  // namespace cgreap
