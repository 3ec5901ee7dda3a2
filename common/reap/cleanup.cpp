// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/reap/cleanup.h"

#include "common/base/error.h"
#include "common/reap/counters.h"
#include "common/reap/leftover_phase.h"
#include "common/reap/progress.h"
#include "common/reap/reclaim_plan.h"

namespace cgreap {
namespace {

constexpr Duration kLongestRetryPause = 100ms;

// A sweep has Slurm's lock most of the time, and flock is not fair, so it pauses this often.
constexpr Duration kWorkBetweenPauses = 100ms;

void log_evidence(Node& node, const Job& job) {
    const Evidence evidence = node.probe(job);
    const auto* const controller = !evidence.controller                ? "unasked"
                                   : evidence.controller->has_job_here ? "has_job"
                                                                       : "lacks_job";
    node.log().debug("job={} verdict={} slurmstepd={} mark={} mark_trusted={} controller={}", job.name, judge(evidence),
                     evidence.stepds.presence(), evidence.mark.has_value(), evidence.mark_is_trusted, controller);
}

// A job without these and without a directory was finished by another process after it was listed.
bool has_files_or_epilog(const Node& node, const Job& job) { return job.files.any() || node.is_own_job(job); }

Stop run_pass(Node& node, const Job& job, Outcome& outcome, const PassOptions& options) {
    if (node.settings().debug) log_evidence(node, job);
    outcome.error.clear();
    outcome.lock_holder.clear();
    const bool was_stuck = outcome.result == Result::stuck;
    const bool had_directory = outcome.counters_read || outcome.killed > 0;
    bool is_empty = false;
    try {
        const auto tree = node.open_tree(job);
        if (tree->is_removed() && !had_directory && !has_files_or_epilog(node, job)) return {Result::clean};
        is_empty = was_stuck && tree->occupancy() != Occupancy::populated;
        const Result done = tree->is_removed() && !had_directory ? Result::clean : Result::removed;
        Pass pass{node, job, *tree, outcome, options};
        const PhaseResult stopped = run_phases(pass);
        if (!stopped) return {done, outcome.reason};
        Stop stop = *stopped;
        // A job stays stuck for as long as it has a task, whatever else is in the way.
        const bool still_stuck = was_stuck && !is_empty && stop.result == Result::waiting;
        if (still_stuck && tree->occupancy() == Occupancy::populated) stop.result = Result::stuck;
        return stop;
    } catch (const Error& error) {
        outcome.error = error.what();
        return was_stuck && !is_empty ? Stop{Result::stuck, Reason::tasks} : Stop{Result::failed};
    }
}

void note_length_of_wait(Outcome& outcome, const Outcome& before, Stop& stop, const Settings& settings) {
    if (outcome.reason != before.reason || !outcome.waiting_since) {
        outcome.waiting_since = outcome.updated;
        outcome.overdue_since.reset();
    }
    const auto allowed = overdue_after(outcome, settings);
    if (!allowed || outcome.overdue_since) return;
    const Duration left = *allowed - (outcome.updated - *outcome.waiting_since);
    if (left <= 0ms) {
        outcome.overdue_since = outcome.updated;
    } else if (stop.awaited) {
        stop.retry_in = std::min(stop.retry_in.value_or(left), left);
    }
}

// Where the next pass begins. Nothing if the job is live again. `unstored` is where the last pass ended, on a node
// whose StateDir cannot be written.
std::optional<Outcome> starting_point(Node& node, Job& job, const std::optional<Outcome>& unstored) {
    const bool was_requeued = close_if_requeued(node, job);
    if (auto stored = current_progress(node, job)) return stored;
    if (unstored && !was_requeued) return unstored;
    const bool may_be_live = job.files.any() && !node.is_own_job(job) && !is_over(node.verdict(job));
    if (may_be_live) return std::nullopt;
    return new_outcome(node, job);
}

CleanupResult clean_locked_job(Node& node, Job& job, const std::optional<Outcome>& unstored,
                               const PassOptions& options) {
    job.files = node.store().files_of(job.name);
    // An earlier pass may have renamed a directory.
    if (job.id && (job.files.progress || unstored)) job = node.find_job(*job.id);
    const auto before = starting_point(node, job, unstored);
    if (!before) return {{.job = job.name, .result = Result::requeued}};

    Outcome outcome = *before;
    Stop stop = run_pass(node, job, outcome, options);
    outcome.result = stop.result;
    outcome.reason = stop.reason;
    outcome.updated = node.now();
    if (outcome.is_waiting()) note_length_of_wait(outcome, *before, stop, node.settings());

    const bool is_news = outcome.result != Result::clean || has_files_or_epilog(node, job);
    if (is_news) record_progress(node, job, *before, outcome);
    return {outcome, stop};
}

CleanupResult clean_job(Node& node, Job& job, const std::optional<Outcome>& unstored, const PassOptions& options) {
    CleanupResult result;
    if (node.job_locks().try_with_lock(job.name, [&] { result = clean_locked_job(node, job, unstored, options); }))
        return result;
    result.outcome = current_progress(node, job).value_or(Outcome{.job = job.name, .reason = Reason::other_worker});
    result.stop = wait_for(Reason::other_worker);
    return result;
}

// With DryRun no hold keeps the job's directory, so each step has noted its cache as it ended.
Bytes recorded_cache(const Node& node, const Job& job) {
    const auto record = node.record_of(job);
    if (!record || node.settings().reclaim == ReclaimPolicy::no) return {};
    Bytes sum;
    for (const auto& end : record->ends) sum += end.cache.value_or(Bytes{});
    return sum;
}

bool is_worth_retrying(const CleanupResult& result, Duration time_left, const PassOptions& options) {
    if (result.stop.result != Result::waiting || time_left <= 0ms) return false;
    const Reason reason = result.stop.reason;
    if (reason == Reason::writeback)
        return options.is_slurm_waiting() || result.stop.retry_in.value_or(time_left) < time_left;
    return reason != Reason::shared_cache && reason != Reason::reclaim && reason != Reason::controller;
}

}  // namespace

void clean_jobs(Node& node, std::vector<Job> jobs, Duration retry_time, const PassOptions& options,
                const OnResult& on_result) {
    std::map<std::string, Outcome> unstored;
    std::optional<Timestamp> deadline;
    Timestamp paused = node.now();
    for (Duration pause = 2ms; !jobs.empty(); pause = std::min(pause * 2, kLongestRetryPause)) {
        const Duration time_left = deadline ? *deadline - node.now() : retry_time;
        std::erase_if(jobs, [&](Job& job) {
            if (node.now() - paused > kWorkBetweenPauses) {
                node.sleep(1ms);
                paused = node.now();
            }
            auto last = unstored.extract(job.name);
            const CleanupResult result =
                clean_job(node, job, last ? std::optional(last.mapped()) : std::nullopt, options);
            const bool retry = is_worth_retrying(result, time_left, options);
            if (retry && result.outcome.waiting_since && !node.store().files_of(job.name).progress)
                unstored.emplace(job.name, result.outcome);
            if (!retry) on_result(result);
            return !retry;
        });
        if (!deadline) deadline = node.now() + retry_time;
        if (!jobs.empty()) node.sleep(pause);
    }
    node.remove_empty_user_dirs();
    node.try_to_store([&] { node.history().flush(); });
}

std::vector<Job> jobs_to_clean(Survey survey) {
    std::vector<Job> jobs;
    for (auto& judged : survey.jobs) {
        if (is_over(judged.verdict) || judged.job.files.progress) jobs.push_back(std::move(judged.job));
    }
    return jobs;
}

Outcome dry_run_cleanup(Node& node, const Job& job) {
    const auto tree = node.open_tree(job);
    Outcome outcome = current_progress(node, job).value_or(new_outcome(node, job));
    outcome.result = Result::dry_run;
    outcome.reason = Reason::none;
    outcome.updated = node.now();
    if (!outcome.counters_read) take_counters(outcome, tree->version(), tree->memory_events(), node.record_of(job));

    const auto pids = tree->processes();
    if (!pids.empty() && !node.settings().kill) {
        outcome.reason = Reason::tasks;
        return outcome;
    }
    outcome.killed = pids.size();
    outcome.victims = node.describe(first_few(pids));
    outcome.dirs = tree->count_dirs();
    const PassOptions options;
    Pass pass{node, job, *tree, outcome, options};
    plan_leftovers(pass);
    const auto usage = tree->memory();
    if (!usage) {
        outcome.reclaimed = recorded_cache(node, job);
        return outcome;
    }
    // What the tasks map or own themselves goes with them.
    MemoryUsage emptied = *usage;
    if (!pids.empty()) emptied.mapped = emptied.anonymous = Bytes{};
    outcome.left = emptied.total;
    const ReclaimPlan plan = plan_reclaim_for(pass, emptied);
    outcome.reason = plan.reason;
    outcome.reclaimed = plan.action == ReclaimAction::skip ? Bytes{} : usage->cache;
    outcome.left = usage->total - usage->anonymous - outcome.reclaimed;
    outcome.shared = usage->notable_shared();
    return outcome;
}

}  // namespace cgreap
