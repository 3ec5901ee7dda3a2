// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/cache/stranded.h"

#include "common/base/error.h"
#include "common/node/survey.h"
#include "common/sys/child.h"

namespace cgreap {

Bytes reclaim_stranded(LocalNode& node) {
    constexpr Duration kLongestReclaim = 5min;
    const auto is_idle = [&] { return !node.has_any_stepd(); };
    const auto is_dead = [](const JudgedJob& judged) { return judged.verdict == Verdict::dead; };
    // The controller's answers to the sweep still count, and a job that has come since is unknown.
    if (!std::ranges::all_of(survey_jobs(node, AskController::never).jobs, is_dead) || !is_idle()) {
        throw Error("a job is live or may be, and reclaim at Slurm's root would take its cache too");
    }
    const Bytes before = node.layout().stranded_memory().value_or(Bytes{});
    if (node.settings().dry_run) return before;

    const Deadline deadline(kLongestReclaim);
    const auto keep_waiting = [&] { return !deadline.passed() && is_idle(); };
    if (!supervise_child([&] { node.layout().reclaim_at_root(is_idle); }, keep_waiting)) {
        throw Error(deadline.passed() ? "reclaim at Slurm's root has stalled"
                                      : "a job started, so reclaim at Slurm's root was stopped");
    }
    return before - node.layout().stranded_memory().value_or(Bytes{});
}

}  // namespace cgreap
