// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/proc/process.h"

namespace cgreap {

// What may be killed outside a job's cgroup. In each doubt the answer is no.

// Whether the process is the user's own systemd, or its bus. Where a site turns on lingering, those stay for ever.
bool is_user_manager(const Process& process, const std::vector<Membership>& memberships);

// The first twelve digits of the id of the container that a process with these cgroups is in. Empty if there is none,
// or if it is a user's own.
std::string container_of(const std::vector<Membership>& memberships);

// Whether a process with these cgroups keeps one of logind's sessions open.
bool is_in_login_session(const std::vector<Membership>& memberships);
// The system service that it is in. Empty if there is none.
std::string system_service_of(const std::vector<Membership>& memberships);

// What is known of one of the user's processes that is outside every job.
struct StrayFacts {
    bool began_during_run = false;
    bool names_this_job = false;  // in its environment
    bool may_name_another_job = false;
    bool is_in_jobs_session = false;
    bool holds_jobs_device = false;  // and no other GPU, since a CUDA process may open them all
    bool has_proven_parent = false;  // or a proven leader of its session
};

bool is_proven_stray(const StrayFacts& facts);

// Whether DeviceDaemons lists the process. Anyone can take any name, so a bare name is for system accounts only.
bool is_allowed_daemon(const Process& process, std::string_view allowed);

}  // namespace cgreap
