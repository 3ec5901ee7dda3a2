// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/state/outcome.h"

namespace cgreap {
namespace {

LeftoverCounts decode_leftover_counts(const Entry& entry) {
    auto counts = from_entry<LeftoverCounts>(entry);
    // Release 0.1.0 cleaned and named in one step.
    if (counts.is_done) counts.is_cleaned = true;
    return counts;
}

}  // namespace

Totals Totals::of(const Outcome& outcome) {
    return {.jobs_reaped = outcome.is_finished() ? 1U : 0U,
            .processes_killed = outcome.killed,
            .reclaimed = outcome.reclaimed,
            .left = outcome.left,
            .ooms_at_job_limit = outcome.oom == Oom::job_limit ? 1U : 0U,
            .ooms_by_node = outcome.oom == Oom::node ? 1U : 0U};
}

std::string encode(const Outcome& outcome, Entry first_line) {
    std::string text = first_line.put("steps", outcome.step_count).encode();
    for (const auto& step : outcome.steps) text += encode(step);
    text += encode_all("victim", outcome.victims);
    text += encode_all("stuck_task", outcome.stuck_tasks);
    text += encode_all("memory_holder", outcome.memory_holders);
    if (outcome.leftovers) text += to_entry("leftovers", *outcome.leftovers).encode();
    return text;
}

std::vector<Outcome> decode_outcomes(std::string_view text) {
    std::vector<Outcome> outcomes;
    for (const auto& entry : Entry::decode(text)) {
        if (entry.kind() == "outcome") outcomes.push_back(from_entry<Outcome>(entry));
        if (outcomes.empty()) continue;
        if (entry.kind() == "outcome") entry.get("steps", outcomes.back().step_count);
        if (entry.kind() == "step") outcomes.back().steps.push_back(decode_step(entry));
        if (entry.kind() == "leftovers") outcomes.back().leftovers = decode_leftover_counts(entry);
        if (entry.kind() == "victim") outcomes.back().victims.push_back(from_entry<Process>(entry));
        if (entry.kind() == "memory_holder") outcomes.back().memory_holders.push_back(from_entry<MemoryHolder>(entry));
        if (entry.kind() == "stuck_task") outcomes.back().stuck_tasks.push_back(from_entry<StuckTask>(entry));
    }
    return outcomes;
}

std::optional<Outcome> Outcome::from_lines(std::string_view text) {
    auto outcomes = decode_outcomes(text);
    return outcomes.empty() ? std::nullopt : std::optional(std::move(outcomes.front()));
}

}  // namespace cgreap
