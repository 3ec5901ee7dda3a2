// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/reap/worker.h"

#include "common/base/error.h"
#include "common/reap/cleanup.h"
#include "common/reap/drain.h"
#include "common/reap/drain_plan.h"
#include "common/reap/follower.h"
#include "common/reap/leftover_phase.h"
#include "common/reap/log_lines.h"
#include "common/reap/progress.h"
#include "common/slurm/log_search.h"
#include "common/state/drain_store.h"

namespace cgreap {
namespace {

// Before 26.05, slurmd runs a job's epilog again if its report to the controller was lost.
constexpr Duration kLatestRepeatedEpilog = 1h;

// The time that the controller takes to hear that the epilog has returned.
constexpr Duration kControllerLag = 2s;

constexpr Duration kDefaultWaitForAlways = 1min;

void wait_until(Node& node, Timestamp deadline, const std::function<bool()>& condition) {
    while (!condition() && node.now() < deadline) node.sleep(20ms);
}

bool is_repeated_epilog(Node& node, const Job& job, const EndedMark& mark) {
    if (job.files.any() || !job.dirs.empty()) return false;
    const auto last = node.history().find(job.name);
    if (!last || !last->is_finished() || mark.restarts > last->restarts.value_or(0)) return false;
    return mark.at - last->updated < kLatestRepeatedEpilog;
}

// slurmd waits for a job's sockets to close before the epilog, unless it aborts the job. So while one listens,
// this may be the late epilog of an earlier run, and only the controller can tell.
void clean_if_controller_agrees(Node& node, const Job& job, const EndedMark& mark) {
    wait_until(node, mark.at + node.settings().timeout,
               [&] { return node.probe(job).stepds.presence() == Presence::absent; });
    node.sleep(kControllerLag);
    Outcome outcome{.job = job.name, .user = mark.user, .reason = Reason::controller};
    try {
        node.ask_controller({&job, 1});
    } catch (const Error& error) {
        outcome.error = error.what();
    }
    const Evidence evidence = node.probe(job);
    if (is_over(judge(evidence)))
        return clean_jobs(node, {job}, time_to_see_stuck(node.settings()), {}, [](const auto&) {});
    if (evidence.controller) outcome.reason = Reason::slurmstepd;
    if (evidence.controller && evidence.controller->has_job_here)
        outcome = {.job = job.name, .user = mark.user, .result = Result::requeued};
    node.log().info(result_line(outcome));
    if (outcome.reason != Reason::controller) return;
    // The follower asks again when the controller is back.
    outcome.began = outcome.updated = mark.at;
    node.try_to_store([&] { node.store().save_progress(outcome); });
}

void log_dry_run(Node& node, JobId id, const EndedMark& mark) {
    node.set_own_epilog({to_string(id), mark});
    const Job job = node.find_job(id);
    wait_until(node, mark.at + node.settings().timeout, [&] { return node.verdict(job) != Verdict::ending; });
    const Outcome outcome = dry_run_cleanup(node, job);
    for (const auto& leftover : outcome.would_go) node.log().info(would_go_line(outcome, leftover));
    node.log().info(result_line(outcome));
    if (job.files.record) node.try_to_store([&] { node.store().forget(job.name, mark.at); });
}

// How long Slurm waits for reclaim, once the job's tree is empty.
Duration reclaim_wait_of(const Settings& settings) {
    const bool needs_default = settings.reclaim == ReclaimPolicy::always && settings.reclaim_wait == 0ms;
    return needs_default ? kDefaultWaitForAlways : settings.reclaim_wait;
}

// The next job must not start beside what the node is drained for, so this comes before Slurm is released.
void drain_if_needed(Node& node, std::span<const Outcome> stuck_jobs) {
    try {
        if (!stuck_jobs.empty() || kind_to_drain_for(find_reasons_to_drain(node), node.settings()))
            update_node_state(node, stuck_jobs);
    } catch (const Error& error) {
        node.log().error(error.what());
    }
}

// A slurmstepd that gives up on a task leaves its step's directories. Where slurmd has no log file that would tell
// of it, they are the only sign of Slurm's drain.
void look_for_sign_of_slurms_drain(Node& node, const Job& job) {
    constexpr std::size_t kDirsOfHeldJob = 2;
    if (!node.settings().resume || size_of_log(node.settings().log_file) || node.config().slurm.epilog_runs_in_job())
        return;
    if (node.open_tree(job)->count_dirs() > kDirsOfHeldJob) DrainStore(node.state()).unsettle();
}

Outcome clean_within_deadline(Node& node, const Job& job, Timestamp began, Foreground& foreground) {
    const Settings& settings = node.settings();
    const Timestamp slurm_deadline = began + longest_epilog(node.config().slurm);
    const Duration longest = time_to_see_stuck(settings) + std::min(reclaim_wait_of(settings), slurm_deadline - began);
    std::optional<Timestamp> slurm_waits_until;

    PassOptions options{.reclaim_until = began + longest};
    options.on_node_free = [&] {
        if (slurm_waits_until) return;
        if (settings.drain.contains(DrainKind::device_holder)) drain_if_needed(node, {});
        slurm_waits_until = std::min(node.now() + reclaim_wait_of(settings), slurm_deadline);
        foreground.wait_at_most(*slurm_waits_until - node.now());
    };
    options.is_slurm_waiting = [&] { return slurm_waits_until && node.now() < *slurm_waits_until; };

    Outcome outcome;
    clean_jobs(node, {job}, longest, options, [&](const auto& result) { outcome = result.outcome; });
    const bool was_freed = outcome.is_finished() && outcome.reason == Reason::none && options.is_slurm_waiting();
    if (settings.reclaim == ReclaimPolicy::always && !was_freed) node.log().error(late_cache_line(outcome));
    return outcome;
}

// Notes this job's end before its mark is written, so that the follower never finds the user without a job or an end.
void note_place_in_stream(Node& node, const Job& job, EndedMark& mark) {
    const auto record = node.record_of(job);
    const auto uid = record ? record->run.uid : mark.uid;
    if (!uid) return;
    const auto last_end = node.users().last_job_end(*uid);
    const Timestamp started = record ? record->run.started : mark.at;
    mark.follows_users_job = last_end && started - *last_end <= node.settings().keep_warm;
    node.try_to_store([&] { node.users().note_job_end(*uid, mark.at); });
}

void mark_and_clean(Node& node, JobId id, EndedMark mark, Foreground& foreground) {
    Job job = node.find_job(id);
    close_if_requeued(node, job);
    node.set_own_epilog({job.name, mark, false});
    if (is_repeated_epilog(node, node.find_job(id), mark)) return;
    note_place_in_stream(node, job, mark);
    const bool is_stored = node.try_to_store([&] { node.store().write_mark(job.name, mark); });
    node.set_own_epilog({job.name, mark, is_stored});

    job = node.find_job(id);
    look_for_sign_of_slurms_drain(node, job);
    Outcome outcome = clean_within_deadline(node, job, mark.at, foreground);
    if (outcome.result == Result::stuck) drain_if_needed(node, {&outcome, 1});
    foreground.release();
    if (!outcome.is_waiting() || node.store().files_of(job.name).progress) return;
    // Without StateDir no follower can take over, so this is the last that is heard of the job until a sweep.
    if (outcome.user.empty()) outcome.user = mark.user;
    if (outcome.result == Result::waiting) node.log().error(result_line(outcome));
}

}  // namespace

void clean_ended_job(Node& node, JobId id, EndedMark mark, Foreground& foreground) {
    const Job job = node.find_job(id);
    const StepdProbe stepds = node.probe(job).stepds;
    mark.sockets = stepds.sockets;
    const bool runs_in_job = node.config().slurm.epilog_runs_in_job();
    const bool may_be_late = stepds.listening == Presence::present && !runs_in_job;
    // With RunInJob, the slurmstepd that runs this epilog cannot exit before the epilog has returned.
    if (node.settings().dry_run || may_be_late || runs_in_job) foreground.release();
    if (node.settings().dry_run) return log_dry_run(node, id, mark);

    if (may_be_late) {
        clean_if_controller_agrees(node, job, mark);
    } else {
        const auto work = [&] { mark_and_clean(node, id, mark, foreground); };
        bool has_worked = false;
        wait_until(node, mark.at + time_to_see_stuck(node.settings()),
                   [&] { return has_worked = node.job_locks().try_with_lock(job.name, work); });
        // Another process is still at work on an earlier run. The follower finds this one by its mark.
        if (!has_worked) node.try_to_store([&] { node.store().write_mark(job.name, mark); });
    }
    foreground.release();
    hand_over_to_follower(node);
}

void clean_without_cgroups(LocalNode& node, JobId id, EndedMark mark, Foreground& foreground) {
    const Job job = node.find_job(id);
    const StepdProbe stepds = node.probe(job).stepds;
    mark.sockets = stepds.sockets;
    const bool runs_in_job = node.config().slurm.epilog_runs_in_job();
    if (runs_in_job) foreground.release();
    // While a socket listens, this may be the late epilog of an earlier run.
    if (stepds.listening == Presence::absent || runs_in_job) node.set_own_epilog({job.name, mark});
    wait_until(node, mark.at + node.settings().timeout, [&] { return node.verdict(job) != Verdict::ending; });

    Outcome outcome = new_outcome(node, job);
    const auto tree = node.layout().open({});
    const PassOptions options;
    Pass pass{node, job, *tree, outcome, options};
    if (node.settings().dry_run) {
        plan_leftovers(pass);
    } else {
        handle_leftovers(pass);
    }
    for (const auto& leftover : outcome.would_go) node.log().info(would_go_line(outcome, leftover));
    outcome.result = Result::failed;
    outcome.error = node.why_no_root();
    outcome.updated = node.now();
    node.log().error(result_line(outcome));
    if (node.is_own_job(job)) node.try_to_store([&] { node.store().forget(job.name, mark.at); });
}

Duration longest_wait_for_worker(const Config& config) {
    const Settings& settings = config.settings;
    const bool may_drain =
        settings.drain.contains(DrainKind::stuck) || settings.drain.contains(DrainKind::device_holder);
    const Duration wanted = may_drain ? time_to_see_stuck(settings) + settings.controller_timeout : settings.timeout;
    return std::min(wanted, longest_epilog(config.slurm));
}

}  // namespace cgreap
