// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/leftovers/strays.h"

#include <algorithm>
#include <csignal>

#include "common/base/error.h"
#include "common/base/text.h"
#include "common/leftovers/rules.h"
#include "common/proc/open_files.h"
#include "common/slurm/cgroup_names.h"
#include "common/slurm/stepd.h"
#include "common/sys/child.h"
#include "common/sys/pidfd.h"

namespace cgreap {
namespace {

constexpr Duration kTimeForOneEnvironment = 1s;
constexpr Duration kTimeForAllEnvironments = 4s;

// Where Slurm tracks jobs without cgroups, only the line of parents shows that a process is a job's.
bool is_inside_job(const Process& process) {
    constexpr int kDeepestFamily = 1000;
    if (is_in_some_job(read_memberships(process.pid))) return true;
    std::optional<Process> ancestor = read_process(process.parent);
    for (int depth = 0; ancestor && depth < kDeepestFamily; ++depth) {
        if (is_running_stepd(ancestor->pid)) return true;
        ancestor = read_process(ancestor->parent);
    }
    return false;
}

// The environment is in the process's own memory, which may be backed by a file that never answers.
// Nothing if it could not be read.
std::optional<std::string> job_id_in_environment(Pid pid, Deadline deadline) {
    if (deadline.passed()) return std::nullopt;
    const Deadline own_deadline(std::min(deadline.left(), kTimeForOneEnvironment));
    return call_in_child(own_deadline, [&] { return read_environment_value(pid, "SLURM_JOB_ID"); });
}

StrayFacts facts_of_stray(const Stray& stray, const JobTraces& traces, bool has_proven_parent, Deadline deadline) {
    const Pid pid = stray.process.pid;
    StrayFacts facts{.began_during_run = traces.began <= stray.started && stray.started <= traces.ended};
    if (!facts.began_during_run) return facts;
    const auto id = job_id_in_environment(pid, deadline);
    facts.names_this_job = id == to_string(traces.job);
    facts.may_name_another_job = !id || (!id->empty() && !facts.names_this_job);
    facts.is_in_jobs_session = traces.session == Pid{::getsid(raw(pid))};
    facts.has_proven_parent = has_proven_parent;
    for (const dev_t device : traces.devices.empty() ? std::set<dev_t>{} : open_devices(pid)) {
        if (traces.devices.contains(device)) facts.holds_jobs_device = true;
    }
    return facts;
}

}  // namespace

std::vector<Stray> find_strays(const JobTraces& traces) {
    if (!may_have_process(traces.uid)) return {};
    std::vector<Stray> strays;
    for (const auto& [pid, process] : running_processes()) {
        if (process.uid != traces.uid || is_inside_job(process)) continue;
        if (const auto started = read_start_time(pid)) strays.push_back({process, *started});
    }
    // Parents come before their children.
    std::ranges::stable_sort(strays, {}, &Stray::started);
    const Deadline deadline(kTimeForAllEnvironments);
    std::set<Pid> proven;
    for (auto& stray : strays) {
        stray.is_proven =
            is_proven_stray(facts_of_stray(stray, traces, proven.contains(stray.process.parent), deadline));
        if (stray.is_proven) proven.insert(stray.process.pid);
    }
    return strays;
}

bool kill_stray(const Stray& stray) {
    const Pid pid = stray.process.pid;
    const Fd pidfd = open_pidfd(pid);
    // What is read now is of the process that the pidfd has, unless that one is gone.
    const auto process = read_process(pid);
    const bool is_same = process && process->uid == stray.process.uid && read_start_time(pid) == stray.started;
    if (!pidfd || !is_same || is_inside_job(*process)) return false;
    signal_process(pid, pidfd, SIGKILL);
    return true;
}

std::vector<DeviceHolder> find_holders_of(const JobTraces& traces, std::string_view device_daemons) {
    if (traces.devices.empty()) return {};
    std::vector<DeviceHolder> holders;
    for (const auto& [pid, process] : running_processes()) {
        if (is_allowed_daemon(process, device_daemons)) continue;
        const auto held = open_devices(pid);
        const auto found = std::ranges::find_first_of(held, traces.devices);
        if (found == held.end() || is_inside_job(process)) continue;
        const Duration started = read_start_time(pid).value_or(0ms);
        if (traces.began <= started && started <= traces.ended) holders.push_back({{process, started}, *found});
    }
    return holders;
}

}  // namespace cgreap
