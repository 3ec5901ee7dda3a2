// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <functional>
#include <set>

#include "common/base/clock.h"
#include "common/leftovers/user_ids.h"
#include "common/outcome/leftover.h"
#include "common/proc/process.h"
#include "common/settings/settings.h"

namespace cgreap {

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

    static void each_field(auto& stray, auto visit) {
        visit("process", stray.process);
        visit("started", stray.started);
        visit("is_proven", stray.is_proven);
        visit("must_go", stray.must_go);
        visit("was_killed", stray.was_killed);
    }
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

// Whether DeviceDaemons lists the process, or the daemon that runs it for a user, as with NVIDIA's MPS server.
bool is_device_daemon(const Process& process, std::string_view device_daemons);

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
