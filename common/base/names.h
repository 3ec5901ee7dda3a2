// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

namespace cgreap {

// An enum gets its printed and stored names from a function `names(Enum)` that lists them in order.
template <class Enum>
concept NamedEnum = requires(Enum value) {
    names(value);
};

template <NamedEnum Enum>
std::string to_string(Enum value) {
    return names(value).at(static_cast<std::size_t>(value));
}

template <NamedEnum Enum>
std::optional<Enum> from_name(std::string_view name) {
    const auto all = names(Enum{});
    for (std::size_t i = 0; i < all.size(); ++i) {
        if (name == all[i]) return static_cast<Enum>(i);
    }
    return std::nullopt;
}

}  // namespace cgreap
