// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/pass/slurm_wait.h"

namespace cgreap {

SlurmWait::SlurmWait(Node& node, Foreground& foreground, Timestamp epilog_began)
    : node_(node), foreground_(foreground), began_(epilog_began) {}

Duration SlurmWait::time_for_reclaim() const {
    constexpr Duration kDefaultForAlways = 1min;
    const Settings& settings = node_.settings();
    const bool needs_default = settings.reclaim == ReclaimPolicy::always && settings.reclaim_wait == 0ms;
    return std::min(needs_default ? kDefaultForAlways : settings.reclaim_wait, longest_epilog(node_.config().slurm));
}

void SlurmWait::wait_only_for_reclaim() {
    if (reclaim_deadline_) return;
    reclaim_deadline_ = std::min(node_.now() + time_for_reclaim(), began_ + longest_epilog(node_.config().slurm));
    foreground_.wait_at_most(*reclaim_deadline_ - node_.now());
}

bool SlurmWait::waits_for_reclaim() const { return reclaim_deadline_ && node_.now() < *reclaim_deadline_; }

void SlurmWait::end_after_reclaim() {
    if (waits_for_reclaim()) has_ended_in_time_ = true;
    end();
}

void SlurmWait::end() {
    reclaim_deadline_ = node_.now();
    foreground_.release();
}

}  // namespace cgreap
