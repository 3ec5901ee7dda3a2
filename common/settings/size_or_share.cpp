// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/settings/size_or_share.h"

#include <cstdlib>

#include "common/base/text.h"

namespace cgreap {
namespace {

// GCC 10 has no from_chars for a double.
std::optional<double> parse_decimal(const std::string& digits) {
    char* end = nullptr;
    const double number = std::strtod(digits.c_str(), &end);
    return !digits.empty() && *end == '\0' ? std::optional(number) : std::nullopt;
}

std::optional<Bytes> size_of_unit(std::string_view unit) {
    if (unit.empty()) return mib(1);
    if (list_has("K,KB,KiB", unit)) return kib(1);
    if (list_has("M,MB,MiB", unit)) return mib(1);
    if (list_has("G,GB,GiB", unit)) return mib(1024);
    if (list_has("T,TB,TiB", unit)) return mib(1U << 20U);
    return std::nullopt;
}

}  // namespace

std::optional<SizeOrShare> parse_size_or_share(std::string_view text) {
    constexpr double kMostBytes = 0x1p60;
    const auto digits = text.substr(0, text.find_first_not_of("0123456789."));
    const auto unit = text.substr(digits.size());
    const auto number = parse_decimal(std::string(digits));
    if (!number) return std::nullopt;
    if (unit == "%" && *number <= 100) return SizeOrShare{std::string(text), {}, *number / 100};

    const auto unit_size = size_of_unit(unit);
    if (!unit_size) return std::nullopt;
    const double bytes = *number * static_cast<double>(unit_size->count);
    if (bytes > kMostBytes) return std::nullopt;
    return SizeOrShare{std::string(text), Bytes{static_cast<std::uint64_t>(bytes)}};
}

}  // namespace cgreap
