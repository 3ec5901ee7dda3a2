// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/slurm/hostlist.h"

#include <algorithm>
#include <iterator>
#include <memory>

#include "common/sys/error.h"

namespace cgreap {
namespace {

constexpr std::size_t kLongestHostName = 255;

[[noreturn]] void refuse_hostlist(std::string_view expression, std::string_view reason) {
    throw Error("the host list \"{}\" {}", excerpt(expression), reason);
}

std::vector<std::string_view> host_patterns(std::string_view expression) {
    std::string brackets;
    std::ranges::copy_if(expression, std::back_inserter(brackets), [](char c) { return c == '[' || c == ']'; });
    if (!replace_all(brackets, "[]", "").empty()) refuse_hostlist(expression, "has unbalanced brackets");
    return split_outside(expression, "[]", ", ");
}

// Follows each name with each number of "01-04,09".
std::vector<std::string> append_ranges(const std::vector<std::string>& names, std::string_view ranges, std::size_t most,
                                       std::string_view expression) {
    std::vector<std::string> longer;
    for (const auto& name : names) {
        for (const auto range : split(ranges, ",")) {
            const auto [first_text, last_text] = split_once(range, '-');
            const auto first = parse_number<std::uint32_t>(first_text);
            const auto last = contains(range, "-") ? parse_number<std::uint32_t>(last_text) : first;
            if (!first || !last || *last < *first) refuse_hostlist(expression, "has a malformed range");
            if (longer.size() + (*last - *first) >= most)
                refuse_hostlist(expression, fmt::format("has over {} names", kMostHosts));
            if (name.size() + first_text.size() > kLongestHostName) refuse_hostlist(expression, "has too long a name");
            for (std::uint64_t number = *first; number <= *last; ++number)
                longer.push_back(fmt::format("{}{:0{}}", name, number, first_text.size()));
        }
    }
    if (longer.empty()) refuse_hostlist(expression, "has an empty range");
    return longer;
}

void expand_pattern(std::string_view pattern, std::vector<std::string>& all) {
    std::vector<std::string> names{""};
    for (auto rest = pattern; !rest.empty();) {
        const auto [literal, bracketed] = split_once(rest, '[');
        if (names.front().size() + literal.size() > kLongestHostName) refuse_hostlist(pattern, "has too long a name");
        for (auto& name : names) name += literal;
        if (bracketed.empty()) break;
        const auto [ranges, after] = split_once(bracketed, ']');
        names = append_ranges(names, ranges, kMostHosts - std::min(all.size(), kMostHosts), pattern);
        rest = after;
    }
    all.insert(all.end(), std::make_move_iterator(names.begin()), std::make_move_iterator(names.end()));
}

}  // namespace

std::vector<std::string> expand_hostlist(std::string_view expression) {
    std::vector<std::string> names;
    for (const auto pattern : host_patterns(expression)) expand_pattern(pattern, names);
    return names;
}

std::optional<std::size_t> position_in_hostlist(std::string_view expression, std::string_view name) {
    const auto could_match = [&](auto pattern) { return name.starts_with(split_once(pattern, '[').first); };
    if (std::ranges::none_of(host_patterns(expression), could_match)) return std::nullopt;
    const auto names = expand_hostlist(expression);
    const auto found = std::ranges::find(names, name);
    if (found == names.end()) return std::nullopt;
    return static_cast<std::size_t>(found - names.begin());
}

std::vector<std::string_view> split_outside(std::string_view text, std::string_view brackets,
                                            std::string_view separators) {
    std::vector<std::string_view> pieces;
    std::size_t start = 0;
    bool is_inside = false;
    for (std::size_t i = 0; i <= text.size(); ++i) {
        const std::string_view here = text.substr(i, 1);
        if (!here.empty() && contains(brackets, here)) is_inside = brackets.starts_with(here);
        if (!here.empty() && (is_inside || !contains(separators, here))) continue;
        if (i > start) pieces.push_back(text.substr(start, i - start));
        start = i + 1;
    }
    return pieces;
}

}  // namespace cgreap
