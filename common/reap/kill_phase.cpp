// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/reap/pass.h"

namespace cgreap {
namespace {

constexpr Duration kMomentToDie = 20ms;
constexpr Duration kSoonestStuck = 1s;

void note_victims(Outcome& outcome, std::size_t count, const std::vector<Process>& victims) {
    if (outcome.killed == 0) outcome.victims = victims;
    outcome.killed = std::max<std::uint64_t>(outcome.killed, count);
}

// Anyone can take Slurm's lock, and a job's orphans must not be able to save themselves that way. They were listed
// before this probe, so none of them belongs to a later run. Returns whether there was one.
bool kill_holders_of_slurm_lock(Pass& pass, std::span<const Pid> in_tree) {
    auto holders = pass.node.slurm_lock_holders();
    std::erase_if(holders, [&](Pid pid) { return !std::ranges::binary_search(in_tree, pid); });
    if (holders.empty() || stop_unless_dead(pass)) return false;
    pass.tree.kill_only(holders);
    return true;
}

PhaseResult send_sigkill(Pass& pass) {
    const auto pids = pass.tree.processes();
    // A slurmstepd in there is still at work, whatever became of its socket.
    if (const auto stepd = pass.node.find_stepd_among(pids)) return wait_for(Reason::slurmstepd, stepd);
    const auto victims = pass.node.describe(first_few(pids));
    const PhaseResult stop = act_under_slurm_lock(pass, [&] { pass.tree.kill(); });
    if (stop) {
        const bool killed = stop->reason == Reason::slurm_lock && kill_holders_of_slurm_lock(pass, pids);
        if (killed) note_victims(pass.outcome, pids.size(), victims);
        return stop;
    }
    note_victims(pass.outcome, pids.size(), victims);
    if (!pass.outcome.first_kill) pass.outcome.first_kill = pass.node.now();
    return std::nullopt;
}

// The only place where a job becomes stuck.
Stop wait_for_survivors(Pass& pass) {
    const auto survivors = pass.tree.processes();
    pass.outcome.survivors = survivors.size();
    const auto awaited = survivors.empty() ? std::nullopt : std::optional(survivors.front());
    const Duration survived = pass.node.now() - pass.outcome.first_kill.value_or(pass.node.now());
    const Duration allowed = std::max(pass.node.settings().timeout, kSoonestStuck);
    if (survived < allowed) return wait_for(Reason::tasks, awaited, allowed - survived);
    if (pass.outcome.result != Result::stuck) {
        pass.outcome.stuck_tasks = pass.node.examine(survivors);
        // A new run may come while the job is stuck, so the counters are read and the tree is held now.
        count_ooms(pass);
        act_under_slurm_lock(pass, [&] { pass.tree.hold(); });
    }
    return {Result::stuck, Reason::tasks, awaited};
}

}  // namespace

PhaseResult kill_tasks(Pass& pass) {
    if (pass.tree.occupancy() == Occupancy::populated) {
        if (const auto stop = stop_unless_dead(pass)) return stop;
        if (!pass.node.settings().kill) return Stop{Result::kept, Reason::tasks};
        if (const auto stop = send_sigkill(pass)) return stop;
        if (pass.outcome.result != Result::stuck) pass.tree.wait_until_empty(Deadline(kMomentToDie));
        if (pass.tree.occupancy() == Occupancy::populated) return wait_for_survivors(pass);
    }
    pass.outcome.survivors.reset();
    if (!pass.outcome.emptied) pass.outcome.emptied = pass.node.now();
    // Nothing of a slurmstepd that is slow to exit can harm the next job.
    const Settings& settings = pass.node.settings();
    const bool acts_on_leftovers = settings.removes_leftovers() || settings.drain.contains(DrainKind::device_holder);
    if (!acts_on_leftovers && pass.node.is_own_job(pass.job) && pass.node.verdict(pass.job) == Verdict::ending)
        pass.options.on_node_free();
    return std::nullopt;
}

}  // namespace cgreap
