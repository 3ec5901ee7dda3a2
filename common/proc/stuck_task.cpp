// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/proc/stuck_task.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <thread>

#include "common/proc/open_files.h"
#include "common/proc/process.h"
#include "common/sys/child.h"
#include "common/sys/host.h"
#include "common/sys/lists.h"

namespace cgreap {
namespace {

void add_with_holders(std::map<dev_t, std::string>& devices, const std::string& top, const std::string& name) {
    for (std::vector<std::string> unvisited{top}; !unvisited.empty();) {
        const std::string folder = std::move(unvisited.back());
        unvisited.pop_back();
        const dev_t number = parse_device_number(read_file(folder + "/dev").value_or(""), 10);
        if (!devices.emplace(number, name).second) continue;
        for (auto& holder : expand_glob(folder + "/holders/*")) unvisited.push_back(std::move(holder));
    }
}

constexpr std::size_t kMostFrames = 24;
constexpr std::size_t kMostOpenFiles = 4096;
constexpr Pid kParentOfKernelThreads{2};

std::vector<Mount> mounts_used_by(Pid pid, const std::vector<Mount>& mounts) {
    std::vector<Mount> used;
    for_each_open_file(pid, [&](const Dir& /*descriptors*/, const std::string& /*name*/, const std::string& path) {
        auto mount = used.size() < kMostOpenFiles ? mount_of(mounts, path) : std::nullopt;
        if (mount) used.push_back(std::move(*mount));
    });
    return used;
}

std::string text_at_address(const Dir& process, std::uint64_t address) {
    const Fd memory = process.open_file("mem", O_RDONLY);
    std::array<char, 256> text{};
    const auto count = ::pread(memory.get(), text.data(), text.size() - 1, static_cast<off_t>(address));
    return count > 0 ? text.data() : "";
}

// The calls that wait for a filesystem have a descriptor or a path among their first two arguments.
std::string path_in_system_call(Pid thread) {
    const auto process = Dir::find(fmt::format("/proc/{}", thread));
    const std::string call = read_proc_file(thread, "syscall");
    // "NUMBER 0xARGUMENT ...", with six arguments. Outside a call the line is shorter.
    const auto words = split(call);
    if (!process || words.size() < 7) return "";
    for (const auto word : {words[1], words[2]}) {
        const auto argument = parse_number<std::uint64_t>(word.substr(2), 16).value_or(0);
        if (auto path = process->read_link(fmt::format("fd/{}", argument))) return *path;
        std::string text = text_at_address(*process, argument);
        if (text.starts_with('/')) return text;
        if (!text.empty()) return process->read_link("cwd").value_or("");
    }
    return "";
}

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
    append(chosen, repeats);
    keep_first(chosen, kMostDetails);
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

// Each block device that is suspended or lies on top of one that is, with the name that dmsetup has for the latter.
std::map<dev_t, std::string> find_suspended_devices() {
    std::map<dev_t, std::string> devices;
    for (const auto& folder : expand_glob("/sys/block/dm-*")) {
        if (trim(read_file(folder + "/dm/suspended").value_or("")) != "1") continue;
        add_with_holders(devices, folder, std::string(trim(read_file(folder + "/dm/name").value_or(""))));
    }
    return devices;
}

// Reads /proc and never the task's files. Even so it can wait for a lock of the task's, so call it in a child.
std::optional<StuckTask> examine_task(Pid pid) {
    const Pid thread = blocked_thread(pid);
    const auto process = read_process(thread);
    if (!process) return std::nullopt;

    StuckTask task{.pid = pid, .command = process->command, .state = process->state};
    task.wchan = read_proc_file(thread, "wchan");
    task.stack = parse_kernel_stack(read_proc_file(thread, "stack"));
    // Some kernels give 0 for every task.
    if (task.wchan == "0") task.wchan = task.stack.empty() ? "" : split_once(task.stack.front(), '[').first;

    TaskMounts mounts;
    mounts.all = read_mounts(thread);
    if (mounts.all.empty()) mounts.all = read_mounts(own_pid());  // an exiting task has let go of its namespace
    mounts.in_use = mounts_used_by(thread, mounts.all);
    mounts.suspended_devices = find_suspended_devices();
    if (process->has_memory && may_wait_for_local_storage(task))
        mounts.in_system_call = mount_of(mounts.all, path_in_system_call(thread));
    diagnose(task, mounts);
    return task;
}

}  // namespace

std::vector<std::string> parse_kernel_stack(std::string_view text) {
    std::vector<std::string> frames;
    // "[<0>] function+0x1c/0x60 [module]"
    for (const auto line : split(text, "\n")) {
        const auto words = split(line);
        if (words.size() < 2 || frames.size() == kMostFrames) continue;
        frames.push_back(fmt::format("{}{}", split_once(words[1], '+').first, words.size() > 2 ? words[2] : ""));
    }
    return frames;
}

Pid blocked_thread(Pid pid) {
    Pid found = pid;
    const bool leader_has_exited = read_process(pid).value_or(Process{}).state == 'Z';
    const auto threads = Dir::find(fmt::format("/proc/{}/task", pid));
    for (const auto& entry : threads ? threads->subdirectories() : std::vector<DirEntry>{}) {
        const auto thread = read_process(parse_number<Pid>(entry.name).value_or(pid));
        if (!thread || thread->state == 'Z') continue;
        // Lustre waits in state I, which is as uninterruptible as D.
        if (thread->state == 'D' || thread->state == 'I') return thread->pid;
        if (leader_has_exited) found = thread->pid;
    }
    return found;
}

bool is_dying(Pid pid) {
    auto process = read_process(pid);
    if (!process || pid == kParentOfKernelThreads || process->parent == kParentOfKernelThreads) return false;
    if (process->state == 'Z') process = read_process(blocked_thread(pid));
    if (!process || process->state == 'Z' || process->state == 'X') return false;
    // An exiting task takes no more signals, and it gives up its memory before it closes its files.
    return process->kill_pending || !process->has_memory;
}

std::vector<StuckTask> examine_tasks(std::span<const Pid> pids) {
    const Deadline deadline(2s);
    std::vector<StuckTask> tasks;
    for (const Pid pid : choose_varied(pids)) {
        const auto look = [&] { return examine_task(pid); };
        const auto answer = deadline.passed() ? std::nullopt : call_in_child(Deadline(deadline.left() / 2), look);
        if (answer) {
            append(tasks, *answer);
        } else if (const auto process = read_process(pid)) {
            tasks.push_back({.pid = pid, .command = process->command, .state = process->state});
        }
    }
    note_progress(tasks);
    share_evidence(tasks);
    return tasks;
}

}  // namespace cgreap
