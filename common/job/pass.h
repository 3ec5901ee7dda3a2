// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/job/progress.h"
#include "common/sys/program.h"

namespace cgreap {

// Slurm's wait for the epilog. It lasts until nothing of the job is left but its memory, and then for as long as the
// settings give to the reclaim.
class SlurmWait {
public:
    SlurmWait(Node& node, Handover& handover, Timestamp epilog_began);

    // The longest that Slurm can be made to wait for the reclaim.
    Duration time_for_reclaim() const;

    // Only the first call counts.
    void wait_only_for_reclaim();
    bool waits_for_reclaim() const;

    // Lets Slurm go on, now that the reclaim is done.
    void end_after_reclaim();

    // Lets Slurm go on, whatever is left to do.
    void end();
    bool has_gone_on_before_reclaim() const { return !has_ended_in_time_ && !waits_for_reclaim(); }

private:
    Node& node_;
    Handover& handover_;
    Timestamp began_;
    std::optional<Timestamp> reclaim_deadline_;
    bool has_ended_in_time_ = false;
};

// Why a pass ends before the job is gone.
struct Stop {
    Result result = Result::waiting;
    Reason reason = Reason::none;
    std::optional<Pid> awaited;        // nothing can change before this process exits
    std::optional<Duration> retry_in;  // something changes by itself after this time
};

inline Stop wait_for(Reason reason, std::optional<Pid> awaited = {}, std::optional<Duration> retry_in = {}) {
    return {Result::waiting, reason, awaited, retry_in};
}

struct PassOptions {
    SlurmWait* slurm_wait = nullptr;         // only an epilog's worker has one
    bool is_background = true;               // no person waits for it
    bool is_recorded = true;                 // its result is logged and stored
    std::optional<Timestamp> reclaim_until;  // a longer reclaim goes on in a later pass

    bool slurm_awaits_reclaim() const { return slurm_wait != nullptr && slurm_wait->waits_for_reclaim(); }
};

// One try at cleaning a job. Each phase can be repeated at any time by any process, and probes before it acts.
struct Pass {
    Node& node;
    const Job& job;
    JobTree& tree;
    Progress& progress;
    const PassOptions& options;
    // A dry run makes the same pass. Each action is withheld, and is counted as if it had worked.
    bool is_dry_run = false;
    Outcome& outcome = progress.outcome;
    Reason why_cache_stays = Reason::none;
};

// A phase that has done its part returns no Stop, and the pass goes on to the next one.
using PhaseResult = std::optional<Stop>;

PhaseResult release_slurm(Pass& pass);

PhaseResult stop_unless_dead(Pass& pass);

// Probes and acts under Slurm's lock, so that no step can make or enter a directory between the two.
PhaseResult act_under_slurm_lock(Pass& pass, const std::function<void()>& action);

inline std::span<const Pid> first_few(std::span<const Pid> pids) {
    return pids.first(std::min(pids.size(), kMostDetails));
}

void note_lock_holder(Pass& pass, std::span<const Pid> holders);

}  // namespace cgreap
