// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/pass/pass.h"

#include "common/outcome/log_lines.h"

namespace cgreap {

void note_lock_holder(Pass& pass, std::span<const Pid> holders) {
    const auto processes = pass.node.describe(first_few(holders));
    if (!processes.empty()) pass.outcome.lock_holder = pid_and_command(processes.front());
}

PhaseResult release_slurm(Pass& pass) {
    if (pass.options.slurm_wait != nullptr) pass.options.slurm_wait->wait_only_for_reclaim();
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
    if (pass.is_dry_run) return stop_unless_dead(pass);
    const auto lock = pass.node.try_lock_slurm();
    if (!lock) {
        note_lock_holder(pass, pass.node.slurm_lock_holders());
        return wait_for(Reason::slurm_lock);
    }
    if (const auto stop = stop_unless_dead(pass)) return stop;
    action();
    return std::nullopt;
}

}  // namespace cgreap
