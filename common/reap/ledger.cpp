// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/reap/ledger.h"

#include "common/base/error.h"
#include "common/base/format.h"
#include "common/reap/log_lines.h"
#include "common/sys/name_service.h"

namespace cgreap {

Outcome Ledger::fresh_outcome(const Job& job) const {
    Outcome outcome{.job = job.name, .uid = job.uid, .began = wall_clock()};
    const OwnEpilog* own = recollection_.epilog_of(job);
    const auto mark = own != nullptr ? own->mark : job.files.mark ? store_.mark(job.name) : std::nullopt;
    if (mark) {
        outcome.began = mark->at;
        outcome.user = mark->user;
        if (mark->uid) outcome.uid = mark->uid;
    }
    if (auto record = job.files.record ? store_.record(job.name) : std::nullopt) {
        outcome.uid = record->run.uid;
        outcome.array = record->run.array;
        outcome.step_count = record->steps.size();
        outcome.steps = std::move(record->steps);
        outcome.steps.resize(std::min(outcome.steps.size(), kMostDetails));
    }
    outcome.updated = outcome.began;
    return outcome;
}

Outcome Ledger::progress(const Job& job) const {
    if (const auto unsaved = recollection_.unsaved.find(job.name); unsaved != recollection_.unsaved.end()) {
        return unsaved->second;
    }
    auto stored = job.files.any() ? store_.progress(job.name) : std::nullopt;
    return stored ? std::move(*stored) : fresh_outcome(job);
}

void Ledger::log_news(const Outcome& before, const Outcome& after) {
    if (after.first_kill && !before.first_kill && after.killed > 0) log_.info(leftovers_line(after));
    const bool repeated = after.result == before.result && after.error == before.error;
    if (after.result == Result::waiting || repeated) return;
    if (after.result != Result::stuck && after.result != Result::failed) return log_.info(result_line(after));
    log_.error(result_line(after));
    if (after.result != Result::stuck) return;
    for (const auto& task : after.stuck_tasks) log_.error(stuck_task_line(after, task));
}

void Ledger::report(const Job& job, const Outcome& before, const Outcome& after, Time known_dead_at) {
    Outcome outcome = after;
    if (outcome.user.empty() && outcome.uid) outcome.user = user_name(*outcome.uid);
    const bool closed = outcome.is_finished() || outcome.result == Result::requeued;
    if (!closed) {
        log_news(before, outcome);
        // A wait may take thousands of attempts, and most change nothing.
        outcome.updated = before.updated;
        if (encode(outcome) == encode(before)) return;
        outcome.updated = after.updated;
        recollection_.unsaved.insert_or_assign(job.name, outcome);
        if (try_to_store([&] { store_.save_progress(outcome); })) recollection_.unsaved.erase(job.name);
        return;
    }

    recollection_.unsaved.erase(job.name);
    // With no directory and no mark left, somebody else has finished the job and said so.
    const OwnEpilog* own = recollection_.epilog_of(job);
    const bool unmarked_own = own != nullptr && !own->mark_stored;
    if (outcome.result == Result::clean && !unmarked_own && !store_.files_of(job.name).mark) return;
    log_news(before, outcome);
    history_.add(outcome);
    if (job.files.any() || history_.wants_flush()) flush();
    if (!job.files.any()) return;
    // With no mark to date the old run's end, the record may be the new run's.
    const bool keep_record = outcome.result == Result::requeued && !job.files.mark;
    try_to_store([&] { keep_record ? store_.drop_progress(job.name) : store_.forget(job.name, known_dead_at); });
}

void Ledger::flush() {
    try_to_store([&] { history_.flush(); });
}

bool Ledger::try_to_store(const std::function<void()>& write) {
    try {
        write();
        return true;
    } catch (const Error& error) {
        if (!std::exchange(recollection_.complained_of_state, true))
            log_.error(fmt::format("{}; going on without it", error.what()));
        return false;
    }
}

}  // namespace cgreap
