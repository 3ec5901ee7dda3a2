// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/layout/layout.h"
#include "common/memory/account.h"
#include "common/proc/process.h"

namespace cgreap {

// A unit of systemd, or a root daemon's container.
struct Unit {
    std::string name;  // empty for a process at the top of the hierarchy
    std::string path;  // of its cgroup
};

Unit unit_of(const std::vector<Membership>& memberships);

// What a process has resident. A page that several share is counted for each.
MemoryUsage memory_of_process(Pid pid);

// All that runs outside this node's jobs. A unit without a memory cgroup is measured by its processes.
std::vector<NamedUsage> measure_units(const Layout& layout, std::string_view node_name);

}  // namespace cgreap
