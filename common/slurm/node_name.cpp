// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/slurm/node_name.h"

#include "common/base/text.h"
#include "common/sys/host.h"
#include "common/sys/name_service.h"

namespace cgreap {

HostNames names_of_this_host() { return {full_host_name(), host_aliases}; }

std::string node_name_by_host(const SlurmConf& conf, const HostNames& host) {
    if (const auto node = conf.node_on_host(split_once(host.full, '.').first)) return node->name;
    if (const auto node = conf.node_on_host(host.full)) return node->name;
    for (const auto& alias : host.aliases()) {
        if (const auto node = conf.node_on_host(alias)) return node->name;
    }
    return conf.node_on_host("localhost").value_or(ListedNode{}).name;
}

std::set<std::string> node_names_of(std::span<const Slurmd> slurmds, const SlurmConf& conf, const HostNames& host) {
    std::set<std::string> names;
    for (const auto& slurmd : slurmds) {
        if (slurmd.dynamic == Slurmd::Dynamic::named_by_controller) {
            names.insert("");
        } else if (!slurmd.node_name.empty()) {
            names.insert(slurmd.node_name);
        } else if (slurmd.dynamic == Slurmd::Dynamic::named_after_host) {
            names.insert(host.full);
        } else {
            names.insert(node_name_by_host(conf, host));
        }
    }
    return names;
}

}  // namespace cgreap
