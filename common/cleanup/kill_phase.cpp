// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/cleanup/phases.h"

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
    auto holders = pass.node.layout().lock_holders();
    std::erase_if(holders, [&](Pid pid) { return !std::ranges::binary_search(in_tree, pid); });
    if (holders.empty() || stop_unless_dead(pass)) return false;
    pass.tree.kill_only(holders);
    return true;
}

PhaseResult send_sigkill(Pass& pass) {
    if (const auto stop = stop_unless_dead(pass)) return stop;
    if (!pass.node.settings().kill) return Stop{Result::kept, Reason::tasks};
    const auto pids = pass.tree.processes();
    // A slurmstepd in there is still at work, whatever became of its socket.
    const auto stepd = std::ranges::find_if(pids, [](Pid pid) { return read_stepd(pid).has_value(); });
    if (stepd != pids.end()) return wait_for(Reason::slurmstepd, *stepd);
    const auto victims = read_processes(first_few(pids));
    const PhaseResult stop = act_under_slurm_lock(pass, [&] { pass.tree.kill(); });
    if (stop) {
        const bool killed = stop->reason == Reason::slurm_lock && kill_holders_of_slurm_lock(pass, pids);
        if (killed) note_victims(pass.outcome, pids.size(), victims);
        return stop;
    }
    note_victims(pass.outcome, pids.size(), victims);
    return std::nullopt;
}

// A worker counts from the job's end, as Slurm's wait does. Counted from a SIGKILL that had to wait for a slurmstepd,
// Timeout would pass only after the next job has started.
Timestamp moment_of_being_stuck(const Pass& pass) {
    const Timestamp killed = pass.progress.first_kill.value_or(pass.node.now());
    const Timestamp start = pass.job.is_own() ? pass.outcome.began : killed;
    return std::max(start + pass.node.settings().timeout, killed + kSoonestStuck);
}

// The only place where a job becomes stuck.
Stop wait_for_survivors(Pass& pass, const std::vector<Pid>& survivors) {
    if (!pass.progress.first_kill) pass.progress.first_kill = pass.node.now();
    pass.outcome.survivors = survivors.size();
    const auto awaited = survivors.empty() ? std::nullopt : std::optional(survivors.front());
    const Duration time_left = moment_of_being_stuck(pass) - pass.node.now();
    if (!pass.progress.is_stuck && time_left > 0ms) return wait_for(Reason::tasks, awaited, time_left);
    if (!pass.progress.is_stuck) {
        pass.outcome.stuck_tasks = examine_tasks(survivors);
        // A new run may come while the job is stuck, so the counters are read and the tree is held now.
        count_ooms(pass);
        act_under_slurm_lock(pass, [&] { pass.tree.hold(); });
    }
    return {Result::stuck, Reason::tasks, awaited};
}

// A slurmstepd that has given up on its own child stays for as long as that child does. Nothing is signalled beside
// a slurmstepd, but the tasks that Slurm has killed in vain make the job stuck all the same.
Stop wait_beside_stepd(Pass& pass, const Stop& wait_for_stepd) {
    const auto survivors = pass.node.dying_among(pass.tree.processes());
    if (survivors.empty()) {
        pass.progress.first_kill.reset();
        return wait_for_stepd;
    }
    const Stop stop = wait_for_survivors(pass, survivors);
    if (stop.result == Result::stuck)
        note_victims(pass.outcome, survivors.size(), read_processes(first_few(survivors)));
    return stop;
}

}  // namespace

PhaseResult kill_tasks(Pass& pass) {
    if (pass.tree.occupancy() == Occupancy::populated) {
        const PhaseResult stop = send_sigkill(pass);
        if (stop && stop->reason == Reason::slurmstepd) return wait_beside_stepd(pass, *stop);
        if (stop) return stop;
        if (!pass.progress.is_stuck && !pass.is_dry_run) pass.tree.wait_until_empty(Deadline(kMomentToDie));
        if (!pass.is_dry_run && pass.tree.occupancy() == Occupancy::populated)
            return wait_for_survivors(pass, pass.tree.processes());
    }
    pass.outcome.survivors.reset();
    if (!pass.outcome.emptied) pass.outcome.emptied = pass.node.now();
    // The tasks are gone, and a slurmstepd that is slow to exit cannot harm the next job. So Slurm need not wait.
    return pass.node.settings().acts_on_leftovers() ? std::nullopt : release_slurm(pass);
}

}  // namespace cgreap
