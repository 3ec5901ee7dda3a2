// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/state/history.h"

namespace cgreap {
namespace {

constexpr Bytes kLargestOutcomesFile = mib(1);
constexpr Bytes kBatch = kib(32);

constexpr const char* kOutcomes = "outcomes";
constexpr const char* kOlderOutcomes = "outcomes.old";
constexpr const char* kTotals = "totals";

}  // namespace

void History::add(const Outcome& outcome) {
    unwritten_ += encode(outcome);
    unwritten_totals_.add(outcome);
}

bool History::wants_flush() const { return unwritten_.size() >= kBatch.count; }

void History::flush() {
    if (unwritten_.empty()) return;
    const std::string text = std::exchange(unwritten_, {});
    Totals sum = std::exchange(unwritten_totals_, {});
    const Dir dir = lock_briefly(state_.create());
    const auto status = dir.status_of(kOutcomes);
    if (status && static_cast<std::uint64_t>(status->st_size) >= kLargestOutcomesFile.count) {
        dir.check(dir.rename(kOutcomes, kOlderOutcomes), "rename", kOutcomes);
    }
    append_to_file(dir, kOutcomes, text);
    sum.add(totals());
    replace_file(dir, kTotals, to_entry("totals", sum).encode());
}

std::optional<Outcome> History::find(std::string_view job) const {
    for (const char* file : {kOutcomes, kOlderOutcomes}) {
        auto outcomes = decode_outcomes(state_.read(file).value_or(""));
        const auto found = std::find_if(outcomes.rbegin(), outcomes.rend(), [&](const Outcome& outcome) {
            return outcome.job == job || outcome.array == job;
        });
        if (found != outcomes.rend()) return std::move(*found);
    }
    return std::nullopt;
}

Totals History::totals() const {
    return first_of_kind<Totals>(Entry::decode(state_.read(kTotals).value_or("")), "totals").value_or(Totals{});
}

}  // namespace cgreap
