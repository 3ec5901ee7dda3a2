// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/reap/pass.h"

#include <array>

#include "common/reap/log_lines.h"

namespace cgreap {
namespace {

// Steps wait for Slurm's lock meanwhile, so a huge tree is removed in turns.
constexpr std::size_t kDirsPerTurn = 512;

void note_lock_holder(Pass& pass, std::span<const Pid> holders) {
    const auto processes = pass.node.describe(first_few(holders));
    if (!processes.empty()) pass.outcome.lock_holder = pid_and_command(processes.front());
}

// An rmdir behind a stalled reclaim would block every cgroup operation on the node. So the phases after this one
// run with the directory locked, and a reclaim that never returns keeps that lock.
PhaseResult lock_tree(Pass& pass) {
    if (pass.tree.try_lock()) return std::nullopt;
    const auto holders = pass.tree.lock_holders();
    note_lock_holder(pass, holders);
    if (pass.outcome.reason == Reason::reclaim && !holders.empty()) return wait_for(Reason::reclaim, holders.front());
    return wait_for(Reason::other_worker);
}

PhaseResult release_slurm(Pass& pass) {
    pass.options.on_node_free();
    return std::nullopt;
}

struct Phase {
    std::string_view name;
    PhaseResult (*run)(Pass&);
};

constexpr std::array kPhases{
    Phase{"kill", kill_tasks},       Phase{"count", count_ooms}, Phase{"leftovers", handle_leftovers},
    Phase{"release", release_slurm}, Phase{"lock", lock_tree},   Phase{"reclaim", reclaim_memory},
    Phase{"remove", remove_dirs}};

}  // namespace

PhaseResult run_phases(Pass& pass) {
    for (const auto& phase : kPhases) {
        const PhaseResult stop = phase.run(pass);
        if (!stop) continue;
        pass.node.log().debug("job={} phase={} stop={} because={}", pass.job.name, phase.name, stop->result,
                              stop->reason);
        return stop;
    }
    return std::nullopt;
}

PhaseResult stop_unless_dead(Pass& pass) {
    const Evidence evidence = pass.node.probe(pass.job);
    const Verdict verdict = judge(evidence);
    if (verdict == Verdict::dead) return std::nullopt;
    if (is_requeued(evidence, pass.outcome.began)) return Stop{Result::requeued};
    if (evidence.stepds.presence() == Presence::absent) return wait_for(Reason::controller);
    return wait_for(Reason::slurmstepd, evidence.stepds.process);
}

PhaseResult act_under_slurm_lock(Pass& pass, const std::function<void()>& action) {
    const auto lock = pass.node.try_lock_slurm();
    if (!lock) {
        note_lock_holder(pass, pass.node.slurm_lock_holders());
        return wait_for(Reason::slurm_lock);
    }
    if (const auto stop = stop_unless_dead(pass)) return stop;
    action();
    return std::nullopt;
}

PhaseResult remove_dirs(Pass& pass) {
    while (!pass.tree.is_removed()) {
        std::size_t count = 0;
        if (const auto stop = act_under_slurm_lock(pass, [&] { count = pass.tree.remove(kDirsPerTurn); })) return stop;
        pass.outcome.dirs += count;
        if (pass.tree.is_removed()) break;
        if (count < kDirsPerTurn) return wait_for(Reason::busy);
        // flock is not fair, so a step that waits for it needs a moment to get it.
        pass.node.sleep(1ms);
    }
    return std::nullopt;
}

}  // namespace cgreap
