// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/memory/oom_phase.h"

#include "common/memory/measure.h"
#include "common/sys/child.h"

namespace cgreap {

PhaseResult note_memory_holders(Pass& pass) {
    constexpr std::size_t kMostHolders = 5;
    constexpr Duration kTimeForAccount = 10s;
    // A later account would say little about the kill.
    constexpr Duration kLatestAccount = 2min;
    auto& holders = pass.outcome.memory_holders;
    if (pass.outcome.oom != Oom::node || !holders.empty() || pass.options.is_slurm_waiting()) return std::nullopt;
    if (pass.is_dry_run || !pass.job.mark || pass.node.now() - pass.job.mark->at > kLatestAccount) return std::nullopt;

    const auto look = [&] {
        LocalNode node(pass.node.config());
        return take_memory_account(node);
    };
    const auto error =
        failure_of([&] { holders = call_in_child(Deadline(kTimeForAccount), look).value_or(MemoryAccount{}).holders; });
    if (error) pass.node.log().debug("job={} phase=account error=\"{}\"", pass.job.name, *error);
    std::erase_if(holders, [](const MemoryHolder& holder) { return is_given_back(holder.part); });
    holders.resize(std::min(holders.size(), kMostHolders));
    return std::nullopt;
}

}  // namespace cgreap
