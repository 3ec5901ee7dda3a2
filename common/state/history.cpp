// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/state/history.h"

#include "common/base/format.h"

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
        const std::string text = state_.read(file).value_or("");
        // Searching the text is far quicker than decoding thousands of outcomes. No value has a blank in it.
        const char* const key = contains(job, "_") ? "array" : "outcome job";
        const auto at = text.rfind(fmt::format(" {}={} ", key, job));
        if (at == std::string::npos) continue;
        const auto start = text.rfind('\n', at) + 1;
        const auto end = text.find(" outcome ", text.find('\n', at));
        auto outcomes = decode_outcomes(std::string_view(text).substr(start, end - start));
        if (!outcomes.empty()) return std::move(outcomes.front());
    }
    return std::nullopt;
}

Totals History::totals() const {
    return first_of_kind<Totals>(Entry::decode(state_.read(kTotals).value_or("")), "totals").value_or(Totals{});
}

}  // namespace cgreap
