// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/sys/clock.h"

#include <ctime>

#include "common/sys/values.h"

namespace cgreap {

Timestamp Timestamp::now() {
    timespec since_boot{};
    ::clock_gettime(CLOCK_BOOTTIME, &since_boot);
    const Duration uptime = std::chrono::seconds(since_boot.tv_sec) + Duration(since_boot.tv_nsec / 1'000'000);
    return {wall_clock(), uptime, false};
}

Timestamp Timestamp::estimate(Time wall) {
    const Timestamp present = now();
    // A time in the future shows that the clock was stepped back. All that is known then is that the moment is past.
    if (wall > present.wall) return {wall, Duration::zero(), true};
    return {wall, present.uptime - (present.wall - wall), true};
}

std::string format_duration(Duration duration) {
    const auto ms = duration.count();
    if (duration == 0ms) return "0s";
    if (duration < 1s) return fmt::format("{}ms", ms);
    if (duration < 1min) {
        const auto tenths = ms % 1000 / 100;
        return tenths == 0 ? fmt::format("{}s", ms / 1000) : fmt::format("{}.{}s", ms / 1000, tenths);
    }
    const auto in_two_units = [](auto count, char large, char small) {
        return count % 60 == 0 ? fmt::format("{}{}", count / 60, large)
                               : fmt::format("{}{}{}{}", count / 60, large, count % 60, small);
    };
    return duration < 1h ? in_two_units(ms / 1000, 'm', 's') : in_two_units(ms / 60'000, 'h', 'm');
}

}  // namespace cgreap
