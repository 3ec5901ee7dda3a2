// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/base/clock.h"

#include <array>
#include <ctime>
#include <utility>

#include "common/base/format.h"
#include "common/base/text.h"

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

std::optional<Duration> parse_duration(std::string_view text) {
    constexpr std::array<std::pair<std::string_view, Duration>, 7> kUnits{
        {{"", 1s}, {"ms", 1ms}, {"s", 1s}, {"sec", 1s}, {"m", 1min}, {"min", 1min}, {"h", 1h}}};
    const auto number_length = std::min(text.find_first_not_of("0123456789."), text.size());
    const auto [whole_text, fraction_text] = split_once(text.substr(0, number_length), '.');
    const auto whole = parse_number<std::uint32_t>(whole_text);
    // Three decimals would be ambiguous: 1.000 is a thousand in much of the world.
    const auto hundredths = parse_number<std::uint32_t>(fmt::format("{:0<2}", fraction_text));
    if (!whole || !hundredths || fraction_text.size() > 2) return std::nullopt;
    for (const auto& [name, unit] : kUnits) {
        if (!same_ignoring_case(trim(text.substr(number_length)), name)) continue;
        const Duration duration = unit * *whole + unit * *hundredths / 100;
        if (duration <= kLongestDuration) return duration;
    }
    return std::nullopt;
}

std::string format_time(Time time, const char* pattern) {
    const std::time_t seconds = std::chrono::floor<std::chrono::seconds>(time.time_since_epoch()).count();
    std::tm parts{};
    localtime_r(&seconds, &parts);
    std::array<char, 64> text{};
    return {text.data(), std::strftime(text.data(), text.size(), pattern, &parts)};
}

std::optional<Time> parse_epoch_seconds(std::string_view text) {
    const auto seconds = parse_number<std::uint32_t>(text).value_or(0);
    if (seconds == 0) return std::nullopt;
    return Time(std::chrono::seconds(seconds));
}

}  // namespace cgreap
