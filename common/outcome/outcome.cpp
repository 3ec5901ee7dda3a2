// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/outcome/outcome.h"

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

void Totals::add(const Totals& other) {
    jobs_reaped += other.jobs_reaped;
    processes_killed += other.processes_killed;
    reclaimed += other.reclaimed;
    left += other.left;
    ooms_at_job_limit += other.ooms_at_job_limit;
    ooms_by_node += other.ooms_by_node;
    removed_files += other.removed_files;
    killed_strays += other.killed_strays;
    drains += other.drains;
    resumes += other.resumes;
}

std::string encode(const Outcome& outcome) { return to_entry("outcome", outcome).encode() + encode_details(outcome); }

std::string encode_details(const Outcome& outcome) {
    std::string text;
    for (const auto& step : outcome.steps) text += encode(step);
    for (const auto& victim : outcome.victims) text += to_entry("victim", victim).encode();
    for (const auto& task : outcome.stuck_tasks) text += to_entry("stuck_task", task).encode();
    for (const auto& holder : outcome.memory_holders) text += to_entry("memory_holder", holder).encode();
    if (outcome.leftovers) text += to_entry("leftovers", *outcome.leftovers).encode();
    return text;
}

std::vector<Outcome> decode_outcomes(std::string_view text) {
    std::vector<Outcome> outcomes;
    for (const auto& entry : Entry::decode(text)) {
        if (entry.kind() == "outcome") outcomes.push_back(from_entry<Outcome>(entry));
        if (outcomes.empty()) continue;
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
