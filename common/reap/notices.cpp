// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/reap/notices.h"

#include "common/reap/outcome_queue.h"

namespace cgreap {

namespace {

bool is_stuck_outcome(const Outcome& outcome) { return outcome.result == Result::stuck; }
bool has_failed(const Outcome& outcome) { return outcome.result == Result::failed; }
bool had_oom(const Outcome& outcome) { return outcome.oom == Oom::job_limit || outcome.oom == Oom::node; }

// Files that were removed on request are routine.
bool has_notable_leftovers(const Outcome& outcome) {
    if (!outcome.leftovers || !outcome.leftovers->is_done) return outcome.is_finished() && outcome.killed > 0;
    return outcome.leftovers->has_any() || outcome.leftovers->killed_strays > 0 || outcome.killed > 0;
}

std::vector<std::string> notable_events(const Outcome& before, const Outcome& after) {
    std::vector<std::string> events;
    for (const auto& [name, is_true_of] : {std::pair{"stuck", &is_stuck_outcome},
                                           {"oom", &had_oom},
                                           {"leftovers", &has_notable_leftovers},
                                           {"failed", &has_failed}}) {
        if (is_true_of(after) && !is_true_of(before)) events.emplace_back(name);
    }
    return events;
}

}  // namespace

void notify_outcome_program(Node& node, const Outcome& before, const Outcome& after) {
    if (node.settings().outcome_program.empty()) return;
    const auto events = notable_events(before, after);
    if (events.empty()) return;
    node.try_to_store([&] {
        const OutcomeQueue queue(node.state());
        queue.add({events, after});
        if (!queue.sender_claim().is_claimed()) node.start_outcome_sender();
    });
}

}  // namespace cgreap
