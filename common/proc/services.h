// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/proc/cgroup_path.h"
#include "common/proc/process.h"

namespace cgreap {

// What a process belongs to: a job, a unit of systemd, a login, a container or a device's daemon.

// Whether the process is the user's own systemd, or its bus. Where a site turns on lingering, those stay for ever.
bool is_user_manager(const Process& process, const std::vector<Membership>& memberships);

// The first twelve digits of the id of the container that a process with these cgroups is in. Empty if there is none,
// or if it is a user's own.
std::string container_of(const std::vector<Membership>& memberships);

// Whether a process with these cgroups keeps one of logind's sessions open.
bool is_in_login_session(const std::vector<Membership>& memberships);

// The system service that it is in. Empty if there is none.
std::string system_service_of(const std::vector<Membership>& memberships);

// Whether DeviceDaemons lists the process. Anyone can take any name, so a bare name is for system accounts only.
bool is_allowed_daemon(const Process& process, std::string_view allowed);

// Whether DeviceDaemons lists the process, or the daemon that runs it for a user, as with NVIDIA's MPS server.
bool is_device_daemon(const Process& process, std::string_view device_daemons);

// A unit of systemd, or a root daemon's container.
struct Unit {
    std::string name;  // empty for a process at the top of the hierarchy
    std::string path;  // of its cgroup
};

Unit unit_of(const std::vector<Membership>& memberships);

// Whether a path leads through the root of another slurmd on this host.
bool is_in_root_of_other_node(std::string_view path, std::string_view node);

// Whether a process with these cgroups is inside a job of any slurmd on this host, in some hierarchy.
bool is_in_some_job(const std::vector<Membership>& memberships);

}  // namespace cgreap
