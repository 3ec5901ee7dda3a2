// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/checks/stale_gres.h"

#include "common/slurm/gres_use.h"

namespace cgreap {
namespace {

std::uint64_t count_of(const GresCounts& counts, const std::string& gres) {
    const auto found = counts.find(gres);
    return found == counts.end() ? 0 : found->second;
}

}  // namespace

GresAudit audit_gres(const std::function<std::string(const char* what)>& show, const std::function<void()>& pause) {
    const auto first_nodes = parse_node_gres(show("node"));
    auto first_jobs = parse_job_gres(show("job"));
    std::vector<StaleGres> suspects;
    for (const auto& [name, node] : first_nodes) {
        for (const auto& [gres, used] : node.used) {
            const std::uint64_t held = count_of(first_jobs[name].held, gres);
            if (used > held) suspects.push_back({name, gres, used, held});
        }
    }
    GresAudit audit{.nodes = first_nodes.size()};
    if (suspects.empty()) return audit;

    // Nodes and jobs cannot be listed at one instant, so only a node whose jobs have not changed meanwhile counts.
    pause();
    auto before = parse_job_gres(show("job"));
    auto nodes = parse_node_gres(show("node"));
    auto after = parse_job_gres(show("job"));
    for (const auto& suspect : suspects) {
        const NodeGres& node = nodes[suspect.node];
        if (node.completing || before[suspect.node].fingerprint != after[suspect.node].fingerprint) continue;
        const std::uint64_t used = count_of(node.used, suspect.gres);
        const std::uint64_t held = count_of(after[suspect.node].held, suspect.gres);
        if (used == held + (suspect.used - suspect.held))
            audit.stale.push_back({suspect.node, suspect.gres, used, held});
    }
    return audit;
}

}  // namespace cgreap
