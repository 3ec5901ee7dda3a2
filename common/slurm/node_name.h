// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <functional>
#include <set>

#include "common/slurm/slurm_conf.h"
#include "common/slurm/slurmd.h"

namespace cgreap {

struct HostNames {
    std::string full;
    std::function<std::vector<std::string>()> aliases;  // asks the name service, so it is called last
};

HostNames names_of_this_host();

// The node in slurm.conf that slurmd would take for this host: by its short name, its full name, an alias,
// and last by "localhost". Empty if there is none.
std::string node_name_by_host(const SlurmConf& conf, const HostNames& host);

// The names of the nodes that these slurmd serve. The name is empty for one that the controller names.
std::set<std::string> node_names_of(std::span<const Slurmd> slurmds, const SlurmConf& conf, const HostNames& host);

}  // namespace cgreap
