// SPDX-License-Identifier: GPL-2.0-or-later
#include <unistd.h>

#include <csignal>

#include "common/cgroup/open_tree.h"
#include "common/proc/process.h"
#include "common/sys/walk.h"

namespace cgreap {
namespace {

constexpr std::size_t kPinnedAtOnce = 256;
constexpr int kMostStopPasses = 16;

std::vector<Pid> members_of(const Dir& cgroup) {
    const std::string text = cgroup.read("cgroup.procs").value_or("");
    std::vector<Pid> pids;
    for (const auto word : split(text, "\n")) {
        // A task in another pid namespace is listed as 0, which kill takes for "my own group".
        if (const auto pid = parse_number<Pid>(word); pid && raw(*pid) > 0) pids.push_back(*pid);
    }
    std::ranges::sort(pids);
    return pids;
}

// A pid can be reused between the listing and the signal. So pin each process first, and then see that it
// is still listed. Where the kernel signals only by pid, the second listing alone narrows the gap.
void signal_members(const Dir& cgroup, std::span<const Pid> pids, int signal) {
    while (!pids.empty()) {
        Fd spare = cgroup.open_file(".", 0);  // leaves a descriptor for the second listing
        std::vector<std::pair<Pid, Fd>> pinned;
        for (; !pids.empty() && pinned.size() < kPinnedAtOnce; pids = pids.subspan(1)) {
            Fd handle = pin_process(pids.front());
            if (!handle && errno == EMFILE && !pinned.empty()) break;
            if (handle || errno != ENOENT) pinned.emplace_back(pids.front(), std::move(handle));
        }
        spare = Fd();
        const auto members = members_of(cgroup);
        for (const auto& [pid, handle] : pinned) {
            if (!std::ranges::binary_search(members, pid)) continue;
            const int code = signal_pinned(handle, signal);
            if (code != 0 && code != ESRCH) ::kill(raw(pid), signal);
        }
    }
}

}  // namespace

std::set<Pid> processes_below(const Dir& top) {
    std::set<Pid> pids;
    for_each_folder(top, [&](const Dir& cgroup) {
        const auto members = members_of(cgroup);
        pids.insert(members.begin(), members.end());
    });
    return pids;
}

bool has_processes_below(const Dir& top) {
    bool found = false;
    for_each_folder(top,
                    [&](const Dir& cgroup) { found = found || !cgroup.read("cgroup.procs").value_or("").empty(); });
    return found;
}

void kill_members(const Dir& top, std::span<const Pid> pids) {
    for_each_folder(top, [&](const Dir& cgroup) { signal_members(cgroup, pids, SIGKILL); });
}

void kill_by_signal(const Dir& top) {
    // A fork bomb refills each pid that a kill frees. Stopped, it keeps its pids and cannot fork.
    std::set<Pid> stopped = {Pid{::getpid()}};
    for (int pass = 0; pass < kMostStopPasses; ++pass) {
        const auto before = stopped.size();
        for_each_folder(top, [&](const Dir& cgroup) {
            auto fresh = members_of(cgroup);
            std::erase_if(fresh, [&](Pid pid) { return !stopped.insert(pid).second; });
            signal_members(cgroup, fresh, SIGSTOP);
        });
        if (stopped.size() == before) break;
    }
    for_each_folder(top, [](const Dir& cgroup) { signal_members(cgroup, members_of(cgroup), SIGKILL); });
}

}  // namespace cgreap
