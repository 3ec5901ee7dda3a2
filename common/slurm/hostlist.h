// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace cgreap {

inline constexpr std::size_t kMostHosts = 1'000'000;

// The names in an expression such as "gpu[01-04,09],login1". Throws if it is malformed or has over kMostHosts names.
std::vector<std::string> expand_hostlist(std::string_view expression);

// Where a name stands in an expression.
std::optional<std::size_t> position_in_hostlist(std::string_view expression, std::string_view name);

// The non-empty pieces between the separators that are outside a pair of these brackets, such as "[]".
std::vector<std::string_view> split_outside(std::string_view text, std::string_view brackets,
                                            std::string_view separators);

}  // namespace cgreap
