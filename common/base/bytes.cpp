// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/base/bytes.h"

#include "common/base/format.h"

namespace cgreap {

std::string to_string(Bytes size) {
    if (size.count < 1024) return std::to_string(size.count);
    constexpr std::string_view kUnits = "KMGTPE";
    double value = static_cast<double>(size.count) / 1024;
    std::size_t unit = 0;
    for (; value >= 1023.5; ++unit) value /= 1024;
    return value < 9.95 && unit > 0 ? fmt::format("{:.1f}{}", value, kUnits[unit])
                                    : fmt::format("{:.0f}{}", value, kUnits[unit]);
}

}  // namespace cgreap
