// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/state/history.h"

namespace cgreap {

void History::add(const Outcome& outcome) {
    unwritten_ += encode(outcome);
    add(Totals::of(outcome));
}

void History::add(const Totals& increase) {
    if (!unwritten_totals_) unwritten_totals_.emplace();
    add_fields(*unwritten_totals_, increase);
}

void History::add(const RemovedThing& thing) { unwritten_ += to_entry("removed", thing).encode(); }

void History::flush() {
    constexpr Bytes kLargestOutcomesFile = mib(1);
    if (unwritten_.empty() && !unwritten_totals_) return;
    const std::string text = std::exchange(unwritten_, {});
    Totals sum = std::exchange(unwritten_totals_, {}).value_or(Totals{});
    const Dir dir = state_.lock_briefly();
    if (size_of(state_.status_of(kOutcomesFile)) >= kLargestOutcomesFile)
        dir.check(dir.rename(name_of(kOutcomesFile), name_of(kOlderOutcomesFile)), "rename", name_of(kOutcomesFile));
    state_.append(kOutcomesFile, text);
    add_fields(sum, totals());
    state_.save(kTotalsFile, sum);
}

std::vector<Outcome> History::runs_of(std::string_view job) const {
    const std::string text = all_text();
    // Searching the text is far quicker than decoding thousands of outcomes. No value has a blank in it.
    const std::string field = fmt::format(" {}={} ", contains(job, "_") ? "array" : "outcome job", job);
    std::vector<Outcome> runs;
    for (auto at = text.find(field); at != std::string::npos; at = text.find(field, at + 1)) {
        const auto start = text.rfind('\n', at) + 1;
        const auto end = text.find(" outcome ", text.find('\n', at));
        if (auto outcome = Outcome::from_lines(std::string_view(text).substr(start, end - start)))
            runs.push_back(std::move(*outcome));
    }
    return runs;
}

std::optional<Outcome> History::find(std::string_view job) const {
    auto runs = runs_of(job);
    return runs.empty() ? std::nullopt : std::optional(std::move(runs.back()));
}

std::vector<RemovedThing> History::removed_after(const Outcome& job) const {
    auto things = all_removed();
    std::erase_if(things, [&](const RemovedThing& thing) {
        const bool is_of_its_time =
            job.run_started && job.run_started->wall <= thing.made && thing.made <= job.began.wall;
        if (thing.job.empty()) return thing.user != job.uid || !is_of_its_time;
        return thing.job != job.job;
    });
    return things;
}

}  // namespace cgreap
