// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <algorithm>
#include <functional>
#include <iterator>
#include <optional>
#include <type_traits>
#include <vector>

namespace cgreap {

// What the standard library of GCC 10 lacks for a vector.

template <class T>
void append(std::vector<T>& list, std::vector<T> more) {
    std::ranges::move(more, std::back_inserter(list));
}

template <class T>
void append(std::vector<T>& list, std::optional<T> one) {
    if (one) list.push_back(std::move(*one));
}

template <class T>
void keep_first(std::vector<T>& list, std::size_t most) {
    list.resize(std::min(list.size(), most));
}

// What `function` gives for each item.
auto transformed(const auto& items, const auto& function) {
    std::vector<std::decay_t<decltype(std::invoke(function, *std::begin(items)))>> results;
    std::ranges::transform(items, std::back_inserter(results), function);
    return results;
}

// How many steps, processes and the like are kept of a job that has more.
inline constexpr std::size_t kMostDetails = 16;

}  // namespace cgreap
