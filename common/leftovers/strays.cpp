// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/leftovers/strays.h"

#include <unistd.h>

#include <csignal>
#include <future>
#include <thread>

#include "common/proc/open_files.h"
#include "common/proc/services.h"
#include "common/slurm/daemons.h"
#include "common/sys/child.h"
#include "common/sys/error.h"

namespace cgreap {
namespace {

constexpr Duration kTimeForOneEnvironment = 1s;
constexpr Duration kTimeForAllEnvironments = 4s;

// On a busy node each listing of /proc has new processes.
constexpr int kMostListingsWithoutKill = 8;

// The environment is in the process's own memory, which may be backed by a file that never answers. So a thread reads
// it, and is left behind if it hangs. Nothing if it could not be read.
std::optional<std::string> job_id_in_environment(Pid pid, Deadline deadline) {
    if (deadline.passed()) return std::nullopt;
    std::packaged_task<std::string()> read([pid] { return read_environment_value(pid, "SLURM_JOB_ID"); });
    auto answer = read.get_future();
    try {
        std::thread(std::move(read)).detach();
    } catch (const std::system_error& error) {
        throw SystemError(error.code().value(), "start", "a thread");
    }
    if (answer.wait_for(std::min(deadline.left(), kTimeForOneEnvironment)) != std::future_status::ready)
        return std::nullopt;
    return answer.get();
}

// False if the process is gone or has joined a job, or if the kernel signals only by pid.
bool kill_stray(const Stray& stray) {
    const Pid pid = stray.process.pid;
    const Fd handle = pin_process(pid);
    // What is read now is of the process that the handle has, unless that one is gone.
    if (read_start_time(pid) != stray.started || is_in_some_job(read_memberships(pid))) return false;
    return signal_pinned(handle, SIGKILL) == 0;
}

// Where Slurm tracks jobs without cgroups, only the line of parents shows that a process is a job's.
bool is_inside_job(const Process& process) {
    constexpr int kDeepestFamily = 1000;
    if (is_in_some_job(read_memberships(process.pid))) return true;
    Pid ancestor = process.parent;
    for (int depth = 0; ancestor > Pid{1} && depth < kDeepestFamily; ++depth) {
        if (is_running_stepd(ancestor)) return true;
        ancestor = read_process(ancestor).value_or(Process{}).parent;
    }
    return false;
}

// One of the job's devices, unless the process has no such or also has another GPU.
std::optional<dev_t> device_as_trace(Pid pid, const JobTraces& traces) {
    const DeviceSet held = traces.devices.empty() ? DeviceSet{} : open_devices(pid);
    const auto of_job = std::ranges::find_first_of(held, traces.devices);
    if (of_job == held.end() || std::ranges::find_first_of(held, traces.other_gpus) != held.end()) return std::nullopt;
    return *of_job;
}

class StrayFinder {
public:
    explicit StrayFinder(const StraySearch& search) : search_(search) {}

    // A stray may fork and exit every few milliseconds. So /proc is listed again and again, and a process that is new
    // in a listing is judged and killed at once.
    std::vector<Stray> run() {
        // A child can be proven only through its living parent, so all are judged before any is killed.
        const std::vector<Pid> first_listing = all_pids();
        for (const Pid pid : first_listing) examine(pid);
        for (const Pid pid : first_listing) kill_if_it_must_go(pid);
        const Deadline deadline(kTimeForStraysToDie);
        for (int quiet_listings = 0; quiet_listings < kMostListingsWithoutKill && !deadline.passed();) {
            std::erase_if(dying_,
                          [](Pid pid) { return read_process(pid).value_or(Process{.state = 'X'}).has_ended(); });
            const bool was_any_dying = !dying_.empty();
            const bool has_new_process = kill_new_strays();
            if (!has_new_process && !was_any_dying) break;
            quiet_listings = dying_.empty() ? quiet_listings + 1 : 0;
            if (!has_new_process) std::this_thread::sleep_for(1ms);
        }
        std::vector<Stray> strays;
        for (const auto& [pid, stray] : examined_) {
            if (stray) strays.push_back(*stray);
        }
        return strays;
    }

private:
    // Returns whether the listing had any process that was not examined before.
    bool kill_new_strays() {
        std::vector<Pid> pids = all_pids();
        std::erase_if(pids, [&](Pid pid) { return examined_.contains(pid); });
        std::ranges::reverse(pids);
        for (const Pid pid : pids) {
            examine(pid);
            kill_if_it_must_go(pid);
        }
        return !pids.empty();
    }

    void kill_if_it_must_go(Pid pid) {
        auto& stray = examined_.at(pid);
        if (!stray || !stray->must_go || !search_.may_kill()) return;
        stray->was_killed = kill_stray(*stray);
        if (stray->was_killed) dying_.push_back(pid);
    }

    // A service's account can have a uid like a user's, and can run jobs too.
    bool is_own_service(const std::string& unit) {
        if (unit.empty() || search_.settings.kill_strays == StrayPolicy::no) return false;
        const auto [known, is_new] = is_own_service_.try_emplace(unit);
        if (is_new) known->second = is_service_of_account(unit);
        return known->second;
    }

    // Returns whether the process is a proven stray.
    // NOLINTNEXTLINE(misc-no-recursion): each process is examined once
    bool examine(Pid pid) {
        const auto [entry, is_new] = examined_.try_emplace(pid);
        std::optional<Stray>& stray = entry->second;
        if (!is_new) return stray && stray->is_proven;
        const auto process = read_process(pid);
        if (!process || process->has_ended() || !search_.ids.includes(process->uid)) return false;
        const auto started = read_start_time(pid);
        const auto memberships = read_memberships(pid);
        if (!started || is_user_manager(*process, memberships) || !container_of(memberships).empty()) return false;
        if (is_inside_job(*process) || is_device_daemon(*process, search_.settings.device_daemons)) return false;
        if (is_own_service(system_service_of(memberships))) return false;
        stray = Stray{*process, *started};
        const bool was_proven_before = search_.proven_before.contains({pid, *started});
        const Pid session{::getsid(raw(pid))};
        const bool has_proven_parent = examine(process->parent) || examine(session);
        if (search_.traces) {
            stray->is_proven = is_proven_stray(facts_of(*stray, *search_.traces, session, has_proven_parent));
        } else {
            stray->is_proven = was_proven_before || has_proven_parent;
        }
        stray->must_go = search_.must_go(*stray);
        return stray->is_proven;
    }

    StrayFacts facts_of(const Stray& stray, const JobTraces& traces, Pid session, bool has_proven_parent) const {
        const Pid pid = stray.process.pid;
        StrayFacts facts{.began_during_run = traces.began <= stray.started && stray.started <= traces.ended};
        if (!facts.began_during_run) return facts;
        const auto id = job_id_in_environment(pid, environments_deadline_);
        facts.names_this_job = id == to_string(traces.job);
        facts.may_name_another_job = !id || (!id->empty() && !facts.names_this_job);
        facts.is_in_jobs_session = traces.session == session;
        facts.has_proven_parent = has_proven_parent;
        facts.holds_jobs_device = device_as_trace(pid, traces).has_value();
        return facts;
    }

    const StraySearch& search_;
    Deadline environments_deadline_{kTimeForAllEnvironments};
    std::map<Pid, std::optional<Stray>> examined_;  // nothing for a process that is no stray
    std::vector<Pid> dying_;
    std::map<std::string, bool> is_own_service_;
};

}  // namespace

bool is_proven_stray(const StrayFacts& facts) {
    if (!facts.began_during_run || facts.may_name_another_job) return false;
    return facts.names_this_job || facts.is_in_jobs_session || facts.holds_jobs_device || facts.has_proven_parent;
}

Leftover leftover_of(const Stray& stray) {
    return {LeftoverKind::process,
            stray.process.command,
            {},
            stray.process.pid,
            static_cast<std::uint64_t>(stray.started.count())};
}

std::vector<Stray> search_strays(const StraySearch& search) {
    constexpr Duration kLongestSearch = kTimeForAllEnvironments + kTimeForStraysToDie + 10s;
    if (!search.ids.may_have_process()) return {};
    const auto strays = call_in_child(Deadline(kLongestSearch), [&] { return StrayFinder(search).run(); });
    if (!strays) throw Error("the search for strays was not done within {}", format_duration(kLongestSearch));
    return *strays;
}

std::optional<Pid> find_login(const UserIds& ids, const Settings& settings, const std::set<Pid>& ignored) {
    if (!ids.may_have_process()) return std::nullopt;
    std::set<Pid> seen = ignored;
    std::map<Duration, Pid> by_start;
    // One that forks and exits all the time is gone when its turn comes, and its child is in the next listing.
    for (int listing = 0; by_start.empty() && listing < kMostListingsWithoutKill; ++listing) {
        const std::size_t seen_before = seen.size();
        for (const Pid pid : all_pids()) {
            const auto process = seen.insert(pid).second ? read_process(pid) : std::nullopt;
            if (!process || process->has_ended() || !ids.includes(process->uid)) continue;
            if (is_device_daemon(*process, settings.device_daemons)) continue;
            if (!is_user_manager(*process, read_memberships(pid)))
                by_start.emplace(read_start_time(pid).value_or(0ms), pid);
        }
        if (seen.size() == seen_before) break;
    }
    return by_start.empty() ? std::nullopt : std::optional(by_start.begin()->second);
}

bool has_id_from_daemon(const Process& process, const UserIds& ids, JobId job) {
    auto ancestor = read_process(process.parent);
    while (ancestor && ids.includes(ancestor->uid)) ancestor = read_process(ancestor->parent);
    if (!ancestor || ancestor->pid == Pid{1}) return false;
    return job_id_in_environment(ancestor->pid, Deadline(kTimeForOneEnvironment)) == to_string(job);
}

// A container's own processes have a pid namespace too.
bool may_serve_other_containers(Pid pid) {
    return has_other_namespace(pid, "user") && !has_other_namespace(pid, "pid");
}

std::vector<DeviceHolder> find_holders_of(const JobTraces& traces, std::string_view device_daemons) {
    if (traces.devices.empty()) return {};
    std::vector<DeviceHolder> holders;
    for (const auto& [pid, process] : read_process_table()) {
        const auto device = process.has_memory ? device_as_trace(pid, traces) : std::nullopt;
        if (!device || is_device_daemon(process, device_daemons) || is_inside_job(process)) continue;
        const Duration started = read_start_time(pid).value_or(0ms);
        if (traces.began <= started && started <= traces.ended) holders.push_back({{process, started}, *device});
    }
    return holders;
}

}  // namespace cgreap
