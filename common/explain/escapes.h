// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/explain/finding.h"
#include "common/jobs/local_node.h"

namespace cgreap {

// The hierarchies, of those given by their controllers, in which a process is not inside the job, with where it is.
std::vector<Membership> places_outside(const Job& job, std::span<const std::string> hierarchies,
                                       const std::vector<Membership>& memberships);

// Whether DeviceDaemons lists the process. Anyone can take any name, so a bare name is for system accounts only.
bool is_allowed_daemon(const Process& process, std::string_view allowed);

// Processes of running jobs that are outside their cgroups ("escape"), and processes outside every job that have a
// GRES device open ("device_holder"). Reads /proc, and so can block.
std::vector<Finding> find_escapes(LocalNode& node);

}  // namespace cgreap
