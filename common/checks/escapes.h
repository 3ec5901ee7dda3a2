// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <span>

#include "common/node/finding.h"
#include "common/node/local_node.h"

namespace cgreap {

// The hierarchies, of those given by their controllers, in which a process is not inside the job, with where it is.
std::vector<Membership> places_outside(const Job& job, std::span<const std::string> hierarchies,
                                       const std::vector<Membership>& memberships);

// Users can move their own processes to their slice, as with `systemd-run --user --scope`. That must not drain a node.
Severity severity_of_escape(std::span<const Membership> places);

// Processes of running jobs that are outside their cgroups. Reads /proc, and so can block.
std::vector<Finding> find_escapes(LocalNode& node);

}  // namespace cgreap
