// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <optional>
#include <string_view>
#include <unordered_map>

#include "common/sys/clock.h"

namespace cgreap {

// Reads the times of Slurm, syslog and the journal, to the second. A time without a zone is local.
// A time without a year is the latest one that is at most a day ahead of `now`.
class LogTimeReader {
public:
    explicit LogTimeReader(Time now) : now_(now) {}

    // Takes "2026-01-31T23:59:59" or "Jan 31 23:59:59", with any fraction and zone, from the front of the text.
    std::optional<Time> take(std::string_view& text);

private:
    struct Hour {
        int year = 0;  // zero if the log has none
        int month = 0;
        int day = 0;
        int hour = 0;
        bool is_utc = false;
    };

    Time start_of(const Hour& hour);

    Time now_;
    std::unordered_map<int, Time> known_hours_;  // mktime takes longer than the rest of a line
};

// The moment that "30d", "12h", "90m" or "2026-01-31" stands for.
std::optional<Time> parse_since(std::string_view text, Time now);

// A number with ms, s, m or h, or bare seconds as in slurm.conf. At most kLongestDuration.
std::optional<Duration> parse_duration(std::string_view text);

// Seconds since 1970, as Slurm gives them. Its zero means "not set".
std::optional<Time> parse_epoch_seconds(std::string_view text);

// Local time, by a strftime pattern.
std::string format_time(Time time, const char* pattern = "%FT%T");

}  // namespace cgreap
