// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/report/log_tally.h"
#include "tests/fuzz/fuzz.h"

namespace cgreap {
namespace {

constexpr Time kFuzzedNow{1'800'000'000s};

LogSummary summary_of_copies(std::string_view log, int copies, std::size_t slots) {
    LogTally tally(std::nullopt, kFuzzedNow, slots);
    for (int copy = 0; copy < copies; ++copy) {
        LogPrefixReader prefixes({"host", "n1"}, kFuzzedNow);
        for (const auto line : split(log, "\n")) tally.add(prefixes.read(line));
    }
    return std::move(tally).finish();
}

}  // namespace

void fuzz(std::string_view input) {
    parse_since(input, kFuzzedNow);
    parse_log_message(input);
    // Tables this small have to forget.
    require(summary_of_copies(input, 1, 4).all.total.out_of_service >= 0s);

    const LogSummary once = summary_of_copies(input, 1, 1024);
    const LogSummary twice = summary_of_copies(input, 2, 1024);
    require(twice.is_approximate || once.all.total == twice.all.total);

    const std::string quoted = "[2026-01-31T23:59:59] [7.0] error: " + replace_all(input, "\n", " ");
    require(LogPrefixReader({"host", "n1"}, kFuzzedNow).read(quoted).author == LineAuthor::other);
}

}  // namespace cgreap
