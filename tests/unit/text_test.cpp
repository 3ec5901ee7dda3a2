// SPDX-License-Identifier: GPL-2.0-or-later
#include <random>

#include "common/sys/time_text.h"
#include "tests/unit/testing.h"

namespace cgreap {

TEST_CASE("sizes read as in Slurm") {
    CHECK(to_string(Bytes{}) == "0");
    CHECK(to_string(kib(12)) == "12K");
    CHECK(to_string(Bytes{mib(1).count - 1}) == "1.0M");
    CHECK(to_string(mib(7475)) == "7.3G");
    CHECK(to_string(Bytes{UINT64_MAX}) == "16E");
    CHECK(kib(1) - kib(2) == Bytes{});
}

TEST_CASE("durations") {
    CHECK(parse_duration("10") == 10s);
    CHECK(parse_duration("1.5 S") == 1500ms);
    CHECK(parse_duration("10min") == 10min);
    CHECK(parse_duration("168h") == kLongestDuration);
    for (const char* wrong : {"", "-1", "169h", "1.000", "1,5s", "s", "10 parsecs", "99999999999"}) {
        CHECK_FALSE(parse_duration(wrong));
    }
    CHECK(format_duration(840ms) == "840ms");
    CHECK(format_duration(2500ms) == "2.5s");
    CHECK(format_duration(90min) == "1h30m");
}

TEST_CASE("any bytes are printable when escaped, and come back whole") {
    std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): the same cases in every run
    for (int round = 0; round < 500; ++round) {
        std::string text = "\\x41";
        while (random() % 16 != 0) text += static_cast<char>(random());
        const std::string shown = escape(text, " ");
        REQUIRE(std::ranges::all_of(shown, [](char c) { return c > ' ' && c <= '~'; }));
        REQUIRE(unescape(shown) == text);
    }
}

TEST_CASE("a statistic is found by its whole key") {
    const std::string_view events = "oom_group_kill 9\noom_kill 2\noom 1\n";
    CHECK(keyed_number(events, "oom") == 1U);
    CHECK(keyed_number(events, "oom_kill") == 2U);
    CHECK_FALSE(keyed_number(events, "kill"));
}

}  // namespace cgreap
