// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/cache/cache_policy.h"
#include "common/cache/reclaim.h"
#include "common/job/survey.h"

namespace cgreap {
namespace {

bool has_no_job(Node& node) { return node.present_jobs(0ms).empty(); }

// Returns what was freed. It stops as soon as a job starts.
Bytes reclaim_while_idle(Node& node) {
    constexpr Duration kLongestReclaim = 5min;
    const auto charged = [&] { return node.layout().memory_at_root().value_or(MemoryUsage{}).total; };
    const Bytes before = charged();
    const Deadline deadline(kLongestReclaim);
    const auto reclaim = [&] { node.layout().reclaim_at_root([&] { return has_no_job(node); }); };
    // A forced reclaim has to be killed. Any other stops by itself.
    const bool is_forced = node.layout().traits().reclaim_is_forced;
    const auto keep_waiting = [&] { return !deadline.passed() && (!is_forced || has_no_job(node)); };
    const bool returned = node.supervise(reclaim, keep_waiting, false);
    if (!has_no_job(node)) throw Error("a job started, so reclaim at Slurm's root was stopped");
    if (!returned) throw Error("reclaim at Slurm's root has stalled");
    return before - charged();
}

}  // namespace

Bytes reclaim_stranded(Node& node) {
    const auto is_dead = [](const JudgedJob& judged) { return judged.verdict == Verdict::dead; };
    // The controller's answers to the sweep still count, and a job that has come since is unknown.
    if (!std::ranges::all_of(survey_jobs(node, AskController::never).jobs, is_dead) || node.has_any_stepd())
        throw Error("a job is live or may be, and reclaim at Slurm's root would take its cache too");
    return node.settings().dry_run ? node.layout().stranded_memory().value_or(Bytes{}) : reclaim_while_idle(node);
}

bool is_backstop_wanted(Node& node) {
    return node.settings().reclaim != ReclaimPolicy::no && node.state().has(kPassedOverStamp) && has_no_job(node);
}

std::optional<Timestamp> run_backstop(Node& node) {
    if (!is_backstop_wanted(node)) return std::nullopt;
    const Timestamp now = node.now();
    const auto last_end = last_end_of_any_job(node);
    const Duration idle_for = last_end ? now - *last_end : kLongestDuration;
    const Duration overdue_by = idle_for - node.settings().keep_warm;
    if (overdue_by < 0ms) return now + -overdue_by;
    if (!std::ranges::all_of(node.list_jobs(), [](const Job& job) { return job.dirs.empty(); })) return std::nullopt;

    MemoryFacts facts{node.layout().traits(), node.layout().memory_at_root().value_or(MemoryUsage{}),
                      node.node_memory()};
    facts.waited = overdue_by;
    facts.empty_for = idle_for;
    const ReclaimPlan plan = plan_reclaim(facts);
    if (plan.waits && overdue_by < kLongestDirtyWait) return now + plan.retry_in.value_or(kStatsLag);

    node.state().remove_if_possible(kPassedOverStamp);
    Bytes freed;
    const auto error = plan.may_reclaim ? failure_of([&] { freed = reclaim_while_idle(node); }) : std::nullopt;
    if (error && !has_no_job(node)) node.state().stamp(kPassedOverStamp);
    std::string line = fmt::format("node={} stranded_reclaimed={}", node.settings().node_name, freed);
    if (plan.obstacle != Reason::none) line += fmt::format(" reason={}", plan.obstacle);
    if (error) line += fmt::format(" error=\"{}\"", *error);
    node.log().info(line);
    return std::nullopt;
}

}  // namespace cgreap
