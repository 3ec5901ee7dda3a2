// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/cleanup/notices.h"
#include "common/cleanup/phases.h"
#include "common/drain/drain.h"
#include "common/job/log_lines.h"
#include "common/sys/name_service.h"

namespace cgreap {
namespace {

void log_news(Log& log, const Outcome& before, const Outcome& after, bool has_become_overdue) {
    if (before.killed == 0 && after.killed > 0) log.info(victims_line(after));
    if (after.result == Result::waiting) {
        if (has_become_overdue) log.error(result_line(after));
        return;
    }
    if (after.result == before.result && after.error == before.error) return;
    if (after.result == Result::failed) return log.error(result_line(after));
    if (after.result != Result::stuck) return log.info(result_line(after));
    log.error(result_line(after));
    for (const auto& task : after.stuck_tasks) log.error(stuck_task_line(after, task));
}

// After how long a wait is logged. Nothing for one that is normal however long it lasts.
std::optional<Duration> overdue_after(const Stop& stop, const Settings& settings) {
    if (stop.result != Result::waiting || stop.reason == Reason::shared_cache) return std::nullopt;
    const Duration timeout = std::max<Duration>(settings.timeout, 500ms);
    // The kernel itself lets half a minute pass before it writes a page.
    return timeout * (stop.reason == Reason::writeback ? 30 : 6);
}

void store_outcome(Node& node, const Job& job, const Outcome& outcome) {
    node.history().add(outcome);
    if (job.files.any() || node.history().wants_flush()) node.history().flush();
}

void remove_files(Node& node, const Job& job, const Outcome& outcome) {
    // The plugin needs the record and the mark to see that its step begins a new run.
    if (outcome.result == Result::requeued && job.files.record) return node.state().remove(kProgressFile, job.name);
    // A repeated epilog has a later mark than the one with which the cleanup began.
    const auto mark = outcome.result == Result::requeued ? std::nullopt : node.state().load(kMarkFile, job.name);
    const bool is_repeated =
        mark && mark->at <= outcome.updated && mark->at > outcome.began && node.verdict(job) == Verdict::dead;
    forget_job(node.state(), job.name, is_repeated ? mark->at : outcome.began);
}

}  // namespace

void note_end_of_pass(Node& node, Progress& progress, Stop& stop) {
    const Timestamp now = node.now();
    progress.outcome.result = stop.result;
    progress.outcome.reason = stop.reason;
    progress.outcome.updated = now;
    if (stop.reason != Reason::writeback && stop.reason != Reason::statistics)
        progress.outcome.awaits_last_pages = false;
    progress.is_stuck = stop.result == Result::stuck;
    const bool has_new_reason = std::exchange(progress.waits_for, stop.reason) != stop.reason;
    if (!progress.outcome.is_waiting()) return;
    if (has_new_reason || !progress.waiting_since) {
        progress.waiting_since = now;
        progress.overdue_since.reset();
    }
    const auto allowed = progress.outcome.awaits_last_pages ? std::nullopt : overdue_after(stop, node.settings());
    if (!allowed || progress.overdue_since) return;
    const Duration left = *allowed - (now - *progress.waiting_since);
    if (left <= 0ms) {
        progress.overdue_since = now;
    } else if (stop.awaited) {
        stop.retry_in = std::min(stop.retry_in.value_or(left), left);
    }
}

void record_progress(Node& node, const Job& job, const Progress& before, Progress after) {
    Outcome& outcome = after.outcome;
    if (outcome.user.empty() && outcome.uid) outcome.user = user_name(*outcome.uid);
    log_news(node.log(), before.outcome, outcome, after.overdue_since && !before.overdue_since);
    const bool awaits_flush = outcome.result == Result::waiting && outcome.reason == Reason::writeback;
    if ((outcome.keeps_cache() || awaits_flush) && !std::exchange(after.end_is_logged, true))
        node.log().info(end_line(outcome));
    notify_outcome_program(node, before.outcome, outcome);
    // Slurm may have given up on these tasks, and drained the node.
    if (before.outcome.killed == 0 && outcome.killed > 0 && node.settings().resume) unsettle(node.state());

    if (outcome.is_finished() || outcome.result == Result::requeued) {
        node.try_to_store([&] { store_outcome(node, job, outcome); });
        if (job.files.any()) node.try_to_store([&] { remove_files(node, job, outcome); });
        return;
    }
    // A wait may take many passes, and most of them change nothing but the time.
    Progress at_old_time = after;
    at_old_time.outcome.updated = before.outcome.updated;
    if (job.files.progress && encode(at_old_time) == encode(before)) return;
    node.try_to_store([&] { node.state().save(kProgressFile, after, job.name); });
}

bool close_if_requeued(Node& node, Job& job) {
    const auto before = job.files.progress ? node.state().load(kProgressFile, job.name) : std::nullopt;
    if (!before || !is_requeued(node.probe(job), before->outcome.began)) return false;
    Progress after = *before;
    Stop requeued{Result::requeued};
    note_end_of_pass(node, after, requeued);
    if (!node.settings().dry_run) record_progress(node, job, *before, after);
    node.look_up(job);
    return true;
}

}  // namespace cgreap
