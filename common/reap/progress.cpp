// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/reap/progress.h"

#include "common/reap/log_lines.h"
#include "common/reap/notices.h"
#include "common/state/drain_store.h"
#include "common/sys/name_service.h"

namespace cgreap {
namespace {

void log_news(Log& log, const Outcome& before, const Outcome& after) {
    if (before.killed == 0 && after.killed > 0) log.info(leftovers_line(after));
    if (after.result == Result::waiting) {
        if (after.overdue_since && !before.overdue_since) log.error(result_line(after));
        return;
    }
    if (after.result == before.result && after.error == before.error) return;
    if (after.result == Result::failed) return log.error(result_line(after));
    if (after.result != Result::stuck) return log.info(result_line(after));
    log.error(result_line(after));
    for (const auto& task : after.stuck_tasks) log.error(stuck_task_line(after, task));
}

void store_outcome(Node& node, const Job& job, const Outcome& outcome) {
    node.history().add(outcome);
    if (job.files.any() || node.history().wants_flush()) node.history().flush();
}

void remove_files(Node& node, const Job& job, const Outcome& outcome) {
    // The plugin needs the record and the mark to see that its step begins a new run.
    if (outcome.result == Result::requeued && job.files.record) return node.store().drop_progress(job.name);
    // A repeated epilog has a later mark than the one with which the cleanup began.
    const auto mark = outcome.result == Result::requeued ? std::nullopt : node.mark_of(job);
    const bool is_repeated =
        mark && mark->at <= outcome.updated && mark->at > outcome.began && node.verdict(job) == Verdict::dead;
    node.store().forget(job.name, is_repeated ? mark->at : outcome.began);
}

}  // namespace

Outcome new_outcome(Node& node, const Job& job) {
    Outcome outcome{.job = job.name, .uid = job.uid, .began = node.now()};
    if (const auto mark = node.mark_of(job)) {
        outcome.began = mark->at;
        outcome.user = mark->user;
        outcome.restarts = mark->restarts;
        outcome.in_stream = mark->follows_users_job;
        if (mark->uid) outcome.uid = mark->uid;
    }
    if (auto record = node.record_of(job)) {
        outcome.uid = record->run.uid;
        outcome.array = record->run.array;
        outcome.run_started = record->run.started;
        outcome.step_count = record->steps.size();
        outcome.steps = std::move(record->steps);
        outcome.steps.resize(std::min(outcome.steps.size(), kMostDetails));
    }
    outcome.updated = outcome.began;
    return outcome;
}

std::optional<Outcome> current_progress(const Node& node, const Job& job) {
    auto progress = job.files.progress ? node.store().progress(job.name) : std::nullopt;
    const auto record = progress ? node.record_of(job) : std::nullopt;
    if (progress && record && record->run.started > progress->began) return std::nullopt;
    return progress;
}

bool is_stuck(Node& node, const Job& job) {
    const auto progress = job.dirs.empty() ? std::nullopt : current_progress(node, job);
    return progress && progress->result == Result::stuck && node.open_tree(job)->occupancy() == Occupancy::populated;
}

std::optional<Duration> overdue_after(const Outcome& outcome, const Settings& settings) {
    if (outcome.result != Result::waiting || outcome.reason == Reason::shared_cache) return std::nullopt;
    const Duration timeout = std::max<Duration>(settings.timeout, 500ms);
    // The kernel itself lets half a minute pass before it writes a page.
    return timeout * (outcome.reason == Reason::writeback ? 30 : 6);
}

void record_progress(Node& node, const Job& job, const Outcome& before, Outcome after) {
    if (after.user.empty() && after.uid) after.user = user_name(*after.uid);
    log_news(node.log(), before, after);
    notify_outcome_program(node, before, after);
    // Slurm may have given up on these tasks, and drained the node.
    if (before.killed == 0 && after.killed > 0 && node.settings().resume) DrainStore(node.state()).unsettle();
    if (after.is_finished() || after.result == Result::requeued) {
        node.try_to_store([&] { store_outcome(node, job, after); });
        if (job.files.any()) node.try_to_store([&] { remove_files(node, job, after); });
        return;
    }
    // A wait may take many passes, and most of them change nothing but the time.
    Outcome at_old_time = after;
    at_old_time.updated = before.updated;
    if (job.files.progress && encode(at_old_time) == encode(before)) return;
    node.try_to_store([&] { node.store().save_progress(after); });
}

bool close_if_requeued(Node& node, Job& job) {
    const auto before = job.files.progress ? node.store().progress(job.name) : std::nullopt;
    if (!before || !is_requeued(node.probe(job), before->began)) return false;
    Outcome after = *before;
    after.result = Result::requeued;
    after.reason = Reason::none;
    after.updated = node.now();
    record_progress(node, job, *before, after);
    job.files = node.store().files_of(job.name);
    return true;
}

}  // namespace cgreap
