// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>
#include <type_traits>

namespace cgreap {
namespace detail {

// Out of line, so that header-only fmt is compiled once and not in every file.
std::string vcompose(fmt::string_view pattern, fmt::format_args args);

template <class T>
decltype(auto) shown(const T& value) {
    if constexpr (requires { to_string(value); }) {
        return to_string(value);
    } else {
        return (value);
    }
}

#if FMT_VERSION >= 80000
template <class... Args>
using Pattern = fmt::format_string<std::decay_t<decltype(shown(std::declval<const Args&>()))>...>;
#else
template <class...>
using Pattern = fmt::string_view;
#endif

}  // namespace detail

// fmt::format, which also takes every type that has a to_string().
template <class... Args>
std::string compose(detail::Pattern<Args...> pattern, const Args&... args) {
    return [&](const auto&... values) {
        return detail::vcompose(pattern, fmt::make_format_args(values...));
    }(detail::shown(args)...);
}

}  // namespace cgreap
