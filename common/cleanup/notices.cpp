// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/cleanup/notices.h"

namespace cgreap {
namespace {

constexpr Bytes kLargestQueue = mib(1);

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

void send_waiting_notices(const Store& state, const std::function<void(const Notice&)>& send) {
    const auto take_all = [&] {
        const Dir lock = state.lock_briefly();
        auto notices = state.load_all(kNoticesFile);
        state.remove(kNoticesFile);
        return notices;
    };
    const auto send_all = [&] { std::ranges::for_each(take_all(), send); };
    while (state.has(kNoticesFile)) {
        if (!Claims(state, kNoticesLock).try_with_claim(send_all)) return;
    }
}

void notify_outcome_program(Node& node, const Outcome& before, const Outcome& after) {
    if (node.settings().outcome_program.empty()) return;
    const auto events = notable_events(before, after);
    if (events.empty()) return;
    node.try_to_store([&] {
        const Store& state = node.state();
        const Dir lock = state.lock_briefly();
        lock.fd().keep_from_children();
        if (size_of(state.status_of(kNoticesFile)) >= kLargestQueue)
            throw Error("too many outcomes are waiting for OutcomeProgram");
        state.append(kNoticesFile, to_entry(kNoticesFile.kind, Notice{events, after}).encode());
        if (Claims(state, kNoticesLock).is_claimed()) return;
        const Settings& settings = node.settings();
        start_in_background(node.config(), {"send-outcomes", "-oOutcomeProgram=" + settings.outcome_program,
                                            "-oStateDir=" + settings.state_dir});
    });
}

}  // namespace cgreap
