// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/pass/progress.h"

#include <algorithm>

namespace cgreap {

std::string encode(const Progress& progress) {
    return to_entry("outcome", progress).encode() + encode_details(progress.outcome);
}

std::optional<Progress> decode_progress(std::string_view text) {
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
        std::copy_n(job.record->steps.begin(), std::min(job.record->steps.size(), kMostDetails),
                    std::back_inserter(outcome.steps));
    }
    outcome.updated = outcome.began;
    return {.outcome = std::move(outcome), .in_stream = job.mark ? job.mark->follows_users_job : std::nullopt};
}

std::optional<Progress> current_progress(const Node& node, const Job& job) {
    auto progress = job.files.progress ? decode_progress(node.store().progress_text(job.name)) : std::nullopt;
    if (progress && job.record && job.record->run.started > progress->outcome.began) return std::nullopt;
    return progress;
}

std::vector<Outcome> unfinished_outcomes(const Node& node) {
    std::string text;
    for (const auto& [job, files] : node.store().list()) {
        if (files.progress) text += node.store().progress_text(job);
    }
    return decode_outcomes(text);
}

bool is_stuck(Node& node, const Job& job) {
    const auto progress = job.dirs.empty() ? std::nullopt : current_progress(node, job);
    return progress && progress->is_stuck && node.open_tree(job)->occupancy() == Occupancy::populated;
}

}  // namespace cgreap
