// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <algorithm>
#include <chrono>
#include <compare>
#include <string>

namespace cgreap {

using namespace std::chrono_literals;

using Duration = std::chrono::milliseconds;

// Wall-clock time, for what is shown or compared with a file's time. It can step, so it orders and measures nothing.
using Time = std::chrono::time_point<std::chrono::system_clock, Duration>;

inline Time wall_clock() { return std::chrono::floor<Duration>(std::chrono::system_clock::now()); }

// A moment that is stored. It is shown by its wall-clock time, and compared by the time since boot, which cannot step.
struct Timestamp {
    Time wall;
    Duration uptime{};
    bool is_estimate = true;  // the uptime was worked out from the wall-clock time

    static Timestamp now();
    // For a moment of which only the wall-clock time was kept, or that was before this boot.
    static Timestamp estimate(Time wall);

    std::strong_ordering operator<=>(const Timestamp& other) const {
        // Two estimates of one moment can differ by a millisecond.
        if (is_estimate && other.is_estimate)
            return wall.time_since_epoch().count() <=> other.wall.time_since_epoch().count();
        return uptime.count() <=> other.uptime.count();
    }
    bool operator==(const Timestamp& other) const { return std::is_eq(*this <=> other); }
};

// How long ago a file was changed. After the clock is stepped back, a time in the future counts by its distance too.
inline Duration age_of(Time modified) { return std::chrono::abs(wall_clock() - modified); }

inline Duration operator-(Timestamp later, Timestamp earlier) { return later.uptime - earlier.uptime; }

inline Timestamp operator+(Timestamp start, Duration time) {
    return {start.wall + time, start.uptime + time, start.is_estimate};
}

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

}  // namespace cgreap
