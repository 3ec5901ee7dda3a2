// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/job/progress.h"

namespace cgreap {

std::string encode(const Progress& progress) {
    return encode(progress.outcome, to_entry("outcome", progress.outcome, progress));
}

std::optional<Progress> Progress::from_lines(std::string_view text) {
    auto progress = first_of_kind<Progress>(text, "outcome");
    if (!progress) return std::nullopt;
    progress->outcome = decode_outcomes(text).front();
    progress->is_stuck = progress->outcome.result == Result::stuck;
    progress->waits_for = progress->outcome.reason;
    return progress;
}

Progress new_progress(Node& node, const Job& job) {
    Outcome outcome{.job = job.name, .uid = job.uid, .began = node.now()};
    if (job.mark) {
        outcome.began = job.mark->at;
        outcome.user = job.mark->user;
        outcome.restarts = job.mark->restarts;
        if (job.mark->uid) outcome.uid = job.mark->uid;
    }
    if (job.record) {
        outcome.uid = job.record->run.uid;
        outcome.array = job.record->run.array;
        outcome.run_started = job.record->run.started;
        outcome.step_count = job.record->steps.size();
        outcome.steps = job.record->steps;
        keep_first(outcome.steps, kMostDetails);
    }
    outcome.updated = outcome.began;
    return {.outcome = std::move(outcome), .in_stream = job.mark ? job.mark->follows_users_job : std::nullopt};
}

std::optional<Progress> current_progress(const Node& node, const Job& job) {
    auto progress = job.files.progress ? node.state().load(kProgressFile, job.name) : std::nullopt;
    if (progress && job.record && job.record->run.started > progress->outcome.began) return std::nullopt;
    return progress;
}

std::vector<Outcome> unfinished_outcomes(const Node& node) {
    std::string text;
    for (const auto& [job, changed] : node.state().list(kProgressFile))
        text += node.state().text_of(kProgressFile, job);
    return decode_outcomes(text);
}

std::vector<Outcome> remembered_outcomes(Node& node) {
    std::vector<Outcome> outcomes = node.history().all();
    append(outcomes, unfinished_outcomes(node));
    return outcomes;
}

bool is_stuck(Node& node, const Job& job) {
    const auto progress = job.dirs.empty() ? std::nullopt : current_progress(node, job);
    return progress && progress->is_stuck && node.open_tree(job)->occupancy() == Occupancy::populated;
}

void take_counters(Outcome& outcome, CgroupTraits traits, const MemoryEvents& events, const Record* record) {
    const Run run = record != nullptr ? record->run : Run{};

    outcome.limit = events.limit;
    outcome.oom = judge_oom(events.oom_kills, events.limit_ooms, run);
    // A peak cannot be reset, so one that an earlier run had reached says nothing of this run.
    if (events.peak > run.inherited_peak) outcome.peak = events.peak;
    if (record == nullptr) {
        if (traits.forgets_kills && outcome.oom == Oom::none) outcome.oom = Oom::unknown;
        return;
    }

    const StepEnd* worst = nullptr;
    for (const auto& end : record->ends) {
        outcome.peak = std::max(outcome.peak, end.peak);
        if (worst == nullptr || end.oom > worst->oom) worst = &end;
    }
    if (worst == nullptr) return;
    outcome.oom = std::max(outcome.oom, worst->oom);
    if (worst->oom <= Oom::none) return;
    outcome.oom_step = worst->step;
    if (worst->limit && (!outcome.limit || worst->limit < outcome.limit)) outcome.limit = worst->limit;
}

}  // namespace cgreap
