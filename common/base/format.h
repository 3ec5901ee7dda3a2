// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <fmt/format.h>

#include <concepts>

#include "common/base/bytes.h"
#include "common/base/ids.h"
#include "common/base/names.h"

namespace cgreap {

// The types that fmt prints through their to_string().
template <class T>
concept Printable =
    NamedEnum<T> || std::same_as<T, Bytes> || std::same_as<T, JobId> || std::same_as<T, Uid> || std::same_as<T, Pid>;

}  // namespace cgreap

template <cgreap::Printable T>
struct fmt::formatter<T, char> {
    constexpr auto parse(fmt::format_parse_context& context) { return context.begin(); }

    template <class Context>
    auto format(const T& value, Context& context) const {
        return fmt::format_to(context.out(), "{}", cgreap::to_string(value));
    }
};
