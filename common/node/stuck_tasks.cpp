// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/node/stuck_tasks.h"

#include <algorithm>
#include <set>
#include <thread>

#include "common/base/text.h"
#include "common/proc/diagnosis.h"
#include "common/proc/process.h"
#include "common/record/record.h"
#include "common/sys/child.h"

namespace cgreap {

namespace {

constexpr Duration kBetweenCpuSamples = 200ms;
constexpr std::size_t kMostTasksCompared = 1024;

// Among a hundred ranks that wait for a lock, only the one that holds it shows the cause.
std::vector<Pid> choose_varied(std::span<const Pid> pids) {
    std::vector<Pid> chosen;
    std::vector<Pid> repeats;
    std::set<std::string> channels;
    for (const Pid pid : pids.first(std::min(pids.size(), kMostTasksCompared))) {
        const bool is_new = channels.insert(read_proc_file(blocked_thread(pid), "wchan")).second;
        (is_new ? chosen : repeats).push_back(pid);
    }
    chosen.insert(chosen.end(), repeats.begin(), repeats.end());
    chosen.resize(std::min(chosen.size(), kMostDetails));
    return chosen;
}

std::chrono::nanoseconds cpu_time_of(Pid pid) {
    const std::string figures = read_proc_file(blocked_thread(pid), "schedstat");
    return std::chrono::nanoseconds(parse_number<std::int64_t>(split_once(figures, ' ').first).value_or(0));
}

// A task that only wakes up to wait again uses far less than a hundredth of a CPU.
void note_progress(std::vector<StuckTask>& tasks) {
    if (std::ranges::none_of(tasks, may_end_by_itself, &StuckTask::cause)) return;
    std::map<Pid, std::chrono::nanoseconds> before;
    for (const auto& task : tasks) before[task.pid] = cpu_time_of(task.pid);
    std::this_thread::sleep_for(kBetweenCpuSamples);
    for (auto& task : tasks) task.makes_progress = cpu_time_of(task.pid) - before[task.pid] > kBetweenCpuSamples / 100;
}

}  // namespace

std::vector<StuckTask> examine_tasks(std::span<const Pid> pids) {
    const Deadline deadline(2s);
    std::vector<StuckTask> tasks;
    for (const Pid pid : choose_varied(pids)) {
        const auto look = [&] { return examine_task(pid); };
        const auto answer = deadline.passed() ? std::nullopt : call_in_child(Deadline(deadline.left() / 2), look);
        if (answer) {
            if (*answer) tasks.push_back(**answer);
        } else if (const auto process = read_process(pid)) {
            tasks.push_back({.pid = pid, .command = process->command, .state = process->state});
        }
    }
    note_progress(tasks);
    return tasks;
}

}  // namespace cgreap
