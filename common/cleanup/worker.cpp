// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/cache/cache_policy.h"
#include "common/cleanup/cleanup.h"
#include "common/cleanup/follower.h"
#include "common/cleanup/phases.h"
#include "common/drain/drain.h"
#include "common/job/log_lines.h"
#include "common/memory/shortage.h"

namespace cgreap {
namespace {

// Before 26.05, slurmd runs a job's epilog again if its report to the controller was lost.
constexpr Duration kLatestRepeatedEpilog = 1h;

// The time that the controller takes to hear that the epilog has returned.
constexpr Duration kControllerLag = 2s;

// False if the deadline came first.
bool wait_until(Node& node, Timestamp deadline, const std::function<bool()>& condition) {
    while (!condition()) {
        if (node.now() >= deadline) return false;
        node.sleep(20ms);
    }
    return true;
}

bool is_repeated_epilog(Node& node, const Job& job, const EndedMark& mark) {
    if (job.files.any() || !job.dirs.empty()) return false;
    const auto last = node.history().find(job.name);
    if (!last || !last->is_finished() || mark.restarts > last->restarts.value_or(0)) return false;
    return mark.at - last->updated < kLatestRepeatedEpilog;
}

// slurmd waits for a job's sockets to close before the epilog, unless it aborts the job. So while one listens,
// this may be the late epilog of an earlier run, and only the controller can tell.
bool controller_agrees_on_end(Node& node, JobId id, const EndedMark& mark) {
    const Job at_start = node.find_job(id);
    wait_until(node, mark.at + node.settings().timeout,
               [&] { return node.probe_stepds(at_start).presence() == Presence::absent; });
    node.sleep(kControllerLag);
    const Job job = node.find_job(id);
    Outcome outcome{.job = job.name, .user = mark.user, .reason = Reason::controller};
    outcome.error = failure_of([&] { node.ask_controller({&job, 1}); }).value_or("");
    const Evidence evidence = node.probe(job);
    if (is_over(judge(evidence))) return true;

    if (evidence.controller) outcome.reason = Reason::slurmstepd;
    if (evidence.controller && evidence.controller->has_job_here)
        outcome = {.job = job.name, .user = mark.user, .result = Result::requeued};
    node.log().info(result_line(outcome));
    // The follower asks again when the controller is back.
    outcome.began = outcome.updated = mark.at;
    if (outcome.reason == Reason::controller && node.layout().has_root())
        node.try_to_store([&] { node.state().save(kProgressFile, {outcome}, job.name); });
    return false;
}

// Makes the job this epilog's own. False if an earlier epilog has cleaned this very run.
bool mark_as_ended(Node& node, Job& job, EndedMark mark) {
    close_if_requeued(node, job);
    job.mark = std::make_shared<const EndedMark>(mark);
    job.own_mark = OwnMark::unstored;
    // Without the plugin, only the epilog is told the name of the job's directory.
    if (!mark.sluid.empty() && !job.goes_by(mark.sluid)) node.look_up(job);
    if (is_repeated_epilog(node, job, mark)) return false;

    note_place_in_stream(node, job, mark);
    job.mark = std::make_shared<const EndedMark>(mark);
    if (node.layout().has_root() && node.try_to_store([&] { write_mark(node.state(), job.name, mark); }))
        job.own_mark = OwnMark::stored;
    job.files = files_of(node.state(), job.name);
    look_for_sign_of_slurms_drain(node, job);
    return true;
}

// An error is left for the pass, which logs and stores it.
bool has_no_task(Node& node, const Job& job) {
    const auto occupancy = value_unless_failed([&] { return node.open_tree(job)->occupancy(); });
    return occupancy && *occupancy != Occupancy::populated;
}

// No follower can take up a job whose progress is not stored, so this is the last that is heard of it until a sweep.
void log_unrecorded_outcome(Node& node, const Outcome& outcome) {
    for (const auto& leftover : outcome.would_go) node.log().info(would_go_line(outcome, leftover));
    const std::string line = result_line(outcome, node.settings().dry_run);
    if (outcome.result == Result::dry_run) return node.log().info(line);
    node.log().error(line);
}

void clean_within_deadline(Node& node, const Job& job, const EndedMark& mark, SlurmWait& slurm_wait) {
    const Settings& settings = node.settings();
    const Duration longest = time_to_see_stuck(settings) + slurm_wait.time_for_reclaim();
    const bool is_recorded = node.layout().has_root() && !settings.dry_run;
    const PassOptions options{
        .slurm_wait = &slurm_wait, .is_recorded = is_recorded, .reclaim_until = node.now() + longest};
    Outcome outcome;
    clean_jobs(node, {job}, longest, options, [&](const auto& result) { outcome = result.progress.outcome; });
    if (outcome.user.empty()) outcome.user = mark.user;

    // With RunInJob Slurm cannot wait for any job's reclaim. doctor says so once, in place of a line for each job.
    const bool was_awaited = settings.reclaim == ReclaimPolicy::always && !node.config().slurm.epilog_runs_in_job();
    const bool was_in_time = outcome.result == Result::clean || !slurm_wait.has_gone_on_before_reclaim();
    const bool was_freed = outcome.is_finished() && outcome.reason == Reason::none && was_in_time;
    if (is_recorded && was_awaited && !was_freed) node.log().error(late_cache_line(outcome));
    if (outcome.result == Result::stuck) drain_if_needed(node, is_reason_for_drain, {&outcome, 1});
    slurm_wait.end();
    const bool waits_unstored = outcome.result == Result::waiting && !files_of(node.state(), job.name).progress;
    if (!is_recorded || waits_unstored) log_unrecorded_outcome(node, outcome);
    if (!is_recorded && job.files.record)
        node.try_to_store([&] { forget_job(node.state(), job.name, mark.at); }, InDryRun::goes_ahead);
}

}  // namespace

void clean_ended_job(Node& node, JobId id, EndedMark mark, Handover& handover) {
    const Settings& settings = node.settings();
    const StepdProbe stepds = node.probe_sockets(id);
    mark.sockets = stepds.sockets;
    const bool runs_in_job = node.config().slurm.epilog_runs_in_job();
    const bool may_be_late = stepds.listening == Presence::present && !runs_in_job;
    SlurmWait slurm_wait(node, handover, mark.at);
    // With RunInJob, the slurmstepd that runs this epilog cannot exit before the epilog has returned.
    if (settings.dry_run || may_be_late || runs_in_job) slurm_wait.end();
    if (may_be_late) node.leave_slurms_cgroups();
    if (may_be_late && !controller_agrees_on_end(node, id, mark)) return hand_over_to_follower(node);

    Job job{.name = to_string(id), .id = id};
    const auto work = [&] {
        node.look_up(job);
        const bool needs_cleanup = may_be_late || mark_as_ended(node, job, mark);
        // Leaving slurmd's cgroup takes 20 ms, and the pass searches /proc. So Slurm goes on first, if it can.
        if (!settings.acts_on_leftovers() && has_no_task(node, job)) slurm_wait.wait_only_for_reclaim();
        node.leave_slurms_cgroups();
        if (needs_cleanup) clean_within_deadline(node, job, mark, slurm_wait);
    };
    const auto try_to_work = [&] {
        const bool has_claim = node.try_with_claim_on(job.name, work);
        node.leave_slurms_cgroups();
        return has_claim;
    };
    const bool has_worked = wait_until(node, node.now() + time_to_see_stuck(settings), try_to_work);
    // Another process is still at work on an earlier run. The follower finds this one by its mark.
    if (!has_worked && !may_be_late) node.try_to_store([&] { write_mark(node.state(), job.name, mark); });
    slurm_wait.end();
    // The job has a hold if it began before DryRun was turned on.
    if (settings.dry_run) wait_until(node, node.now() + settings.timeout, [&] { return give_up_held_job(node, job); });
    hand_over_to_follower(node);
}

Duration longest_wait_for_worker(const Config& config) {
    const Settings& settings = config.settings;
    const bool may_drain =
        settings.drain.contains(DrainKind::stuck) || settings.drain.contains(DrainKind::device_holder);
    const Duration wanted = may_drain ? time_to_see_stuck(settings) + settings.controller_timeout : settings.timeout;
    return std::min(wanted, longest_epilog(config.slurm));
}

}  // namespace cgreap
