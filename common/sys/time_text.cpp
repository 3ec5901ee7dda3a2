// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/sys/time_text.h"

#include <array>
#include <ctime>

#include "common/sys/values.h"

namespace cgreap {
namespace {

constexpr std::size_t kMostKnownHours = 20'000;

bool is_digit(char c) { return c >= '0' && c <= '9'; }

// In the shape, "0" stands for any digit and "?" for any character.
bool begins_like(std::string_view text, std::string_view shape) {
    if (text.size() < shape.size()) return false;
    for (std::size_t i = 0; i < shape.size(); ++i) {
        const bool fits = shape[i] == '0' ? is_digit(text[i]) : shape[i] == '?' || shape[i] == text[i];
        if (!fits) return false;
    }
    return true;
}

// Syslog pads a day with a blank.
int two_digits_at(std::string_view text, std::size_t at) {
    const int tens = text[at] == ' ' ? 0 : text[at] - '0';
    return tens * 10 + (text[at + 1] - '0');
}

// Zero if it is no month.
int month_named(std::string_view name) {
    constexpr std::array<std::string_view, 12> kMonths{"Jan", "Feb", "Mar", "Apr", "May", "Jun",
                                                       "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"};
    const auto* const found = std::ranges::find(kMonths, name);
    return found == kMonths.end() ? 0 : static_cast<int>(found - kMonths.begin()) + 1;
}

void skip_fraction(std::string_view& text) {
    if (!text.starts_with('.')) return;
    text.remove_prefix(1);
    while (!text.empty() && is_digit(text.front())) text.remove_prefix(1);
}

// Takes "Z", "+01:00" or "+0100", and gives how far that is ahead of UTC.
std::optional<Duration> take_zone(std::string_view& text) {
    if (text.starts_with('Z')) {
        text.remove_prefix(1);
        return 0h;
    }
    const bool is_behind = text.starts_with('-');
    if (!is_behind && !text.starts_with('+')) return std::nullopt;
    const std::string_view shape = begins_like(text, "?00:") ? "?00:00" : "?0000";
    if (!begins_like(text, shape)) return std::nullopt;
    const Duration offset = two_digits_at(text, 1) * 1h + two_digits_at(text, shape.size() - 2) * 1min;
    text.remove_prefix(shape.size());
    return is_behind ? -offset : offset;
}

// The year 0 stands for an unknown one, and counts as a leap year.
bool is_in_calendar(int year, int month, int day) {
    const bool is_leap_year = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    const std::array days_of_month{31, is_leap_year ? 29 : 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    return month >= 1 && month <= 12 && day >= 1 && day <= days_of_month.at(static_cast<std::size_t>(month) - 1);
}

}  // namespace

std::optional<Time> LogTimeReader::take(std::string_view& text) {
    Hour hour;
    if (begins_like(text, "0000-00-00T")) {
        hour.year = two_digits_at(text, 0) * 100 + two_digits_at(text, 2);
        hour.month = two_digits_at(text, 5);
        hour.day = two_digits_at(text, 8);
        if (hour.year < 1970 || hour.year > 2200) return std::nullopt;
        text.remove_prefix(11);
    } else if (begins_like(text, "??? 00 ") || begins_like(text, "???  0 ")) {
        hour.month = month_named(text.substr(0, 3));
        hour.day = two_digits_at(text, 4);
        text.remove_prefix(7);
    }
    if (!is_in_calendar(hour.year, hour.month, hour.day)) return std::nullopt;

    if (!begins_like(text, "00:00:00")) return std::nullopt;
    hour.hour = two_digits_at(text, 0);
    const int minute = two_digits_at(text, 3);
    const int second = two_digits_at(text, 6);
    if (hour.hour > 23 || minute > 59 || second > 60) return std::nullopt;
    text.remove_prefix(8);

    skip_fraction(text);
    const auto zone = take_zone(text);
    hour.is_utc = zone.has_value();
    return start_of(hour) + minute * 1min + second * 1s - zone.value_or(0h);
}

Time LogTimeReader::start_of(const Hour& hour) {
    const int day = (hour.year * 13 + hour.month) * 32 + hour.day;
    const int key = (day * 24 + hour.hour) * 2 + (hour.is_utc ? 1 : 0);
    if (const auto known = known_hours_.find(key); known != known_hours_.end()) return known->second;

    const auto in_year = [&](int year) {
        std::tm parts{.tm_hour = hour.hour, .tm_mday = hour.day, .tm_mon = hour.month - 1, .tm_year = year - 1900};
        parts.tm_isdst = -1;
        return Time(std::chrono::seconds(hour.is_utc ? ::timegm(&parts) : std::mktime(&parts)));
    };
    // A node's clock or zone may be ahead of the reader's.
    const Time latest = now_ + 24h;
    const int year = hour.year != 0 ? hour.year : parse_number<int>(format_time(latest, "%Y")).value_or(1970);
    Time start = in_year(year);
    if (hour.year == 0 && start > latest) start = in_year(year - 1);

    if (known_hours_.size() == kMostKnownHours) known_hours_.clear();
    known_hours_.emplace(key, start);
    return start;
}

std::optional<Time> parse_since(std::string_view text, Time now) {
    constexpr std::array<std::pair<char, Duration>, 5> kUnits{
        {{'s', 1s}, {'m', 1min}, {'h', 1h}, {'d', 24h}, {'w', 168h}}};
    for (const auto& [letter, unit] : kUnits) {
        if (!text.ends_with(letter)) continue;
        const auto count = parse_number<std::uint32_t>(text.substr(0, text.size() - 1));
        if (!count) return std::nullopt;
        return std::max(now - unit * *count, Time{});
    }
    std::string moment(text);
    if (!contains(text, "T")) moment += "T00:00:00";
    std::string_view rest = moment;
    const auto time = LogTimeReader(now).take(rest);
    return rest.empty() ? time : std::nullopt;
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

std::optional<Time> parse_epoch_seconds(std::string_view text) {
    const auto seconds = parse_number<std::uint32_t>(text).value_or(0);
    if (seconds == 0) return std::nullopt;
    return Time(std::chrono::seconds(seconds));
}

std::string format_time(Time time, const char* pattern) {
    const std::time_t seconds = std::chrono::floor<std::chrono::seconds>(time.time_since_epoch()).count();
    std::tm parts{};
    localtime_r(&seconds, &parts);
    std::array<char, 64> text{};
    return {text.data(), std::strftime(text.data(), text.size(), pattern, &parts)};
}

}  // namespace cgreap
