// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/cleanup/cleanup.h"

#include "common/cleanup/phases.h"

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

// A job that has neither a file, an epilog nor a directory was finished by another process after it was listed.
bool has_files_or_epilog(const Job& job) { return job.files.any() || job.is_own(); }

// How a pass ends in which every phase has done its part.
Stop end_of_whole_pass(const Pass& pass, bool had_directory) {
    // Without a Slurm root nobody has seen that the job's cgroups are gone.
    pass.node.layout().require_root();
    if (pass.is_dry_run) return {Result::dry_run, pass.why_cache_stays};
    return {had_directory ? Result::removed : Result::clean, pass.why_cache_stays};
}

Stop run_pass(Node& node, const Job& job, Progress& progress, const PassOptions& options) {
    if (node.settings().debug) log_evidence(node, job);
    progress.outcome.error.clear();
    progress.outcome.lock_holder.clear();
    // A job stays stuck for as long as it has a task, whatever else is in the way.
    bool is_still_stuck = progress.is_stuck;
    try {
        if (options.is_recorded) node.layout().require_root();
        const auto tree = node.open_tree(job);
        const bool has_had_directory = !tree->is_removed() || progress.counters_read || progress.outcome.killed > 0;
        if (!has_had_directory && !has_files_or_epilog(job)) return {Result::clean};
        is_still_stuck = is_still_stuck && tree->occupancy() == Occupancy::populated;

        Pass pass{node, job, *tree, progress, options, node.settings().dry_run};
        PhaseResult stop = run_phases(pass);
        if (!stop) return end_of_whole_pass(pass, has_had_directory);
        if (pass.is_dry_run && stop->result == Result::kept) stop->result = Result::dry_run;
        if (is_still_stuck && stop->result == Result::waiting && tree->occupancy() == Occupancy::populated)
            stop->result = Result::stuck;
        return *stop;
    } catch (const Error& error) {
        progress.outcome.error = error.what();
        return is_still_stuck ? Stop{Result::stuck, Reason::tasks} : Stop{Result::failed};
    }
}

// Where the next pass begins. Nothing if the job is live again. `unstored` is where the last pass ended, on a node
// whose StateDir cannot be written.
std::optional<Progress> starting_point(Node& node, Job& job, const std::optional<Progress>& unstored) {
    const bool was_requeued = close_if_requeued(node, job);
    if (auto stored = current_progress(node, job)) return stored;
    if (unstored && !was_requeued) return unstored;
    const bool may_be_live = job.files.any() && !job.is_own() && !is_over(node.verdict(job));
    if (may_be_live) return std::nullopt;
    return new_progress(node, job);
}

CleanupResult clean_claimed_job(Node& node, Job& job, const std::optional<Progress>& unstored,
                                const PassOptions& options) {
    // An earlier pass may have renamed a directory, and another process may have been at the job since it was read.
    if (job.files.progress || unstored || job.files != files_of(node.state(), job.name)) node.look_up(job);
    const auto before = starting_point(node, job, unstored);
    if (!before) return {{.outcome = {.job = job.name, .result = Result::requeued}}};

    CleanupResult result{*before};
    Outcome& outcome = result.progress.outcome;
    // A dry run counts only what is left to do.
    if (node.settings().dry_run && job.files.progress) outcome.killed = outcome.reclaimed.count = 0;
    result.stop = run_pass(node, job, result.progress, options);
    note_end_of_pass(node, result.progress, result.stop);
    const bool is_news = outcome.result != Result::clean || has_files_or_epilog(job);
    if (is_news && options.is_recorded) record_progress(node, job, *before, result.progress);
    return result;
}

CleanupResult clean_job(Node& node, Job& job, const std::optional<Progress>& unstored, const PassOptions& options) {
    // A worker has its job's claim from before it writes the mark, and a dry run needs none.
    if (options.slurm_wait != nullptr || node.settings().dry_run)
        return clean_claimed_job(node, job, unstored, options);
    CleanupResult result;
    if (node.try_with_claim_on(job.name, [&] { result = clean_claimed_job(node, job, unstored, options); }))
        return result;
    const Progress not_begun{.outcome = {.job = job.name, .reason = Reason::other_worker}};
    return {current_progress(node, job).value_or(not_begun), wait_for(Reason::other_worker)};
}

bool is_worth_retrying(const CleanupResult& result, Duration time_left, const PassOptions& options) {
    if (result.stop.result != Result::waiting || time_left <= 0ms) return false;
    const Reason reason = result.stop.reason;
    if (reason == Reason::writeback) return options.slurm_awaits_reclaim();
    if (reason == Reason::statistics) return options.slurm_awaits_reclaim() || result.stop.retry_in < time_left;
    return reason != Reason::shared_cache && reason != Reason::reclaim && reason != Reason::controller;
}

}  // namespace

void clean_jobs(Node& node, std::vector<Job> jobs, Duration retry_time, const PassOptions& options,
                const OnResult& on_result) {
    std::map<std::string, Progress> unstored;
    std::optional<Timestamp> deadline;
    Timestamp paused = node.now();
    for (Duration pause = 2ms; !jobs.empty(); pause = std::min(pause * 2, kLongestRetryPause)) {
        const Duration time_left = deadline ? *deadline - node.now() : retry_time;
        Duration until_next_try = kLongestDuration;
        std::erase_if(jobs, [&](Job& job) {
            if (node.now() - paused > kWorkBetweenPauses) {
                node.sleep(1ms);
                paused = node.now();
            }
            auto last = unstored.extract(job.name);
            const CleanupResult result =
                clean_job(node, job, last ? std::optional(last.mapped()) : std::nullopt, options);
            const bool retry = is_worth_retrying(result, time_left, options);
            if (retry && result.progress.waiting_since && !files_of(node.state(), job.name).progress)
                unstored.emplace(job.name, result.progress);
            // Unless Slurm waits, looking at the statistics earlier would only cost system calls.
            const bool is_timed = result.stop.reason == Reason::statistics && !options.slurm_awaits_reclaim();
            if (retry)
                until_next_try = std::min(until_next_try, is_timed ? result.stop.retry_in.value_or(pause) : pause);
            if (!retry) on_result(result);
            return !retry;
        });
        if (!deadline) deadline = node.now() + retry_time;
        if (!jobs.empty()) node.sleep(until_next_try);
    }
    if (!node.settings().dry_run) node.layout().remove_empty_user_dirs();
    node.try_to_store([&] { node.history().flush(); });
}

std::vector<Job> jobs_to_clean(Survey survey) {
    std::vector<Job> jobs;
    for (auto& judged : survey.jobs) {
        if (is_over(judged.verdict) || judged.job.files.progress) jobs.push_back(std::move(judged.job));
    }
    return jobs;
}

}  // namespace cgreap
