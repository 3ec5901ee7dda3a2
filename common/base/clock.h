// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <algorithm>
#include <chrono>
#include <optional>
#include <string>
#include <string_view>

namespace cgreap {

using namespace std::chrono_literals;

using Duration = std::chrono::milliseconds;

// Wall-clock time, for what is stored or compared with a file's time. Waits use Deadline.
using Time = std::chrono::time_point<std::chrono::system_clock, Duration>;

inline Time wall_clock() { return std::chrono::floor<Duration>(std::chrono::system_clock::now()); }

class Deadline {
public:
    explicit Deadline(Duration from_now) : end_(std::chrono::steady_clock::now() + from_now) {}

    Duration left() const {
        return std::max(std::chrono::ceil<Duration>(end_ - std::chrono::steady_clock::now()), Duration::zero());
    }
    bool passed() const { return left() == Duration::zero(); }

private:
    std::chrono::steady_clock::time_point end_;
};

inline constexpr Duration kLongestDuration = std::chrono::hours(24 * 7);

// "840ms", "2.5s", "10m", "1h30m".
std::string format_duration(Duration duration);

// A number with ms, s, m or h, or bare seconds as in slurm.conf. At most kLongestDuration.
std::optional<Duration> parse_duration(std::string_view text);

// Local time, by a strftime pattern.
std::string format_time(Time time, const char* pattern = "%FT%T");

}  // namespace cgreap
