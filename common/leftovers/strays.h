// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/leftovers/users_files.h"
#include "common/proc/process.h"
#include "common/settings/settings.h"
#include "common/state/leftover.h"

namespace cgreap {

// What is known of one of the user's processes that is outside every job.
struct StrayFacts {
    bool began_during_run = false;
    bool names_this_job = false;  // in its environment
    bool may_name_another_job = false;
    bool is_in_jobs_session = false;
    bool holds_jobs_device = false;  // and no other GPU, since a CUDA process may open them all
    bool has_proven_parent = false;  // or a proven leader of its session
};

// In each doubt the answer is no.
bool is_proven_stray(const StrayFacts& facts);

inline constexpr Duration kTimeForStraysToDie = 2s;

// What tells a dead job's processes from its user's others.
struct JobTraces {
    JobId job{};
    // From boot.
    Duration began{};
    Duration ended{};
    std::optional<Pid> session;
    std::set<dev_t> devices;  // those that no other job has
    std::set<dev_t> other_gpus;
};

struct Stray {
    Process process;
    Duration started{};
    bool is_proven = false;
    bool must_go = false;
    bool was_killed = false;

    CGREAP_FIELDS(process, started, is_proven, must_go, was_killed)
};

// A process, in a form that a later one with the same pid does not match.
using ProcessKey = std::pair<Pid, Duration>;

Leftover leftover_of(const Stray& stray);

struct StraySearch {
    const UserIds& ids;
    const Settings& settings;
    std::optional<JobTraces> traces;     // of a job that has just ended
    std::set<ProcessKey> proven_before;  // at the end of an earlier one
    std::function<bool(const Stray&)> must_go = [](const Stray&) { return false; };
    // Asked just before each SIGKILL.
    std::function<bool()> may_kill = [] { return false; };
};

// Finds the user's processes that are outside every job, and kills those that must go, and what they fork meanwhile.
// It works from a child process, so that none of them can hold it up for long.
std::vector<Stray> search_strays(const StraySearch& search);

// The oldest process of the user's, in a job or not, but for an idle systemd --user, a device daemon and those ignored.
std::optional<Pid> find_login(const UserIds& ids, const Settings& settings, const std::set<Pid>& ignored = {});

// Whether it has the job's id from another account's daemon, which a prolog has started for all the user's jobs.
bool has_id_from_daemon(const Process& process, const UserIds& ids, JobId job);

// Whether it is a helper that a user's rootless containers share, such as the one that keeps their namespace.
bool may_serve_other_containers(Pid pid);

struct DeviceHolder {
    Stray stray;
    dev_t device = 0;
};

// Anybody's processes outside every job that began in the run and hold one of its devices, such as a container that a
// daemon has started. Those in DeviceDaemons are left out.
std::vector<DeviceHolder> find_holders_of(const JobTraces& traces, std::string_view device_daemons);

}  // namespace cgreap
