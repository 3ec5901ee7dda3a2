// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/jobs/node.h"

namespace cgreap {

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
    std::function<void()> on_node_free = [] {};  // called when nothing of the job is left but its memory
    std::function<bool()> is_slurm_waiting = [] { return false; };
    bool is_background = true;               // no person waits for it
    std::optional<Timestamp> reclaim_until;  // a longer reclaim goes on in a later pass
};

// One try at cleaning a job. Each phase can be repeated at any time by any process, and probes before it acts.
struct Pass {
    Node& node;
    const Job& job;
    JobTree& tree;
    Outcome& outcome;
    const PassOptions& options;
};

// Nothing lets the pass go on to the next phase.
using PhaseResult = std::optional<Stop>;

PhaseResult kill_tasks(Pass& pass);
PhaseResult count_ooms(Pass& pass);
PhaseResult handle_leftovers(Pass& pass);
PhaseResult reclaim_memory(Pass& pass);
PhaseResult remove_dirs(Pass& pass);

// Runs the phases in order, up to the first that stops.
PhaseResult run_phases(Pass& pass);

PhaseResult stop_unless_dead(Pass& pass);

// Probes and acts under Slurm's lock, so that no step can make or enter a directory between the two.
PhaseResult act_under_slurm_lock(Pass& pass, const std::function<void()>& action);

inline std::span<const Pid> first_few(std::span<const Pid> pids) {
    return pids.first(std::min(pids.size(), kMostDetails));
}

}  // namespace cgreap
