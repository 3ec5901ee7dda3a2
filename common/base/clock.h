// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <algorithm>
#include <chrono>
#include <compare>
#include <optional>
#include <string>
#include <string_view>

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

// A number with ms, s, m or h, or bare seconds as in slurm.conf. At most kLongestDuration.
std::optional<Duration> parse_duration(std::string_view text);

// Seconds since 1970, as Slurm gives them. Its zero means "not set".
std::optional<Time> parse_epoch_seconds(std::string_view text);

// Local time, by a strftime pattern.
std::string format_time(Time time, const char* pattern = "%FT%T");

// Makes the tries at something ever rarer. Each pause is twice the one before it, up to a limit.
class Backoff {
public:
    Backoff(Duration first_pause, Duration longest_pause) : first_pause_(first_pause), longest_pause_(longest_pause) {}

    bool is_due(Timestamp now) const { return pause_ == 0ms || now >= next_try_; }
    Timestamp next_try() const { return next_try_; }
    void start_over() { pause_ = 0ms; }

    void note_try(Timestamp now) {
        pause_ = std::clamp(pause_ * 2, first_pause_, longest_pause_);
        next_try_ = now + pause_;
    }

private:
    Duration first_pause_;
    Duration longest_pause_;
    Duration pause_{};
    Timestamp next_try_;
};

}  // namespace cgreap
