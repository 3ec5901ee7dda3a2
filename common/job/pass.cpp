// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/job/pass.h"

#include "common/job/log_lines.h"

namespace cgreap {

SlurmWait::SlurmWait(Node& node, Handover& handover, Timestamp epilog_began)
    : node_(node), handover_(handover), began_(epilog_began) {}

Duration SlurmWait::time_for_reclaim() const {
    constexpr Duration kDefaultForAlways = 1min;
    const Settings& settings = node_.settings();
    const bool needs_default = settings.reclaim == ReclaimPolicy::always && settings.reclaim_wait == 0ms;
    return std::min(needs_default ? kDefaultForAlways : settings.reclaim_wait, longest_epilog(node_.config().slurm));
}

void SlurmWait::wait_only_for_reclaim() {
    if (reclaim_deadline_) return;
    reclaim_deadline_ = std::min(node_.now() + time_for_reclaim(), began_ + longest_epilog(node_.config().slurm));
    handover_.wait_at_most(*reclaim_deadline_ - node_.now());
}

bool SlurmWait::waits_for_reclaim() const { return reclaim_deadline_ && node_.now() < *reclaim_deadline_; }

void SlurmWait::end_after_reclaim() {
    if (waits_for_reclaim()) has_ended_in_time_ = true;
    end();
}

void SlurmWait::end() {
    reclaim_deadline_ = node_.now();
    handover_.release();
}

void note_lock_holder(Pass& pass, std::span<const Pid> holders) {
    const auto processes = read_processes(first_few(holders));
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
    const auto lock = pass.node.try_lock_slurm(pass.job);
    if (!lock) {
        note_lock_holder(pass, pass.node.layout().lock_holders());
        return wait_for(Reason::slurm_lock);
    }
    if (const auto stop = stop_unless_dead(pass)) return stop;
    action();
    return std::nullopt;
}

}  // namespace cgreap
