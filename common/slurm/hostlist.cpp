// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/slurm/hostlist.h"

#include <algorithm>

#include "common/base/error.h"
#include "common/base/format.h"
#include "common/base/text.h"

namespace cgreap {
namespace {

constexpr std::size_t kLongestHostName = 255;

[[noreturn]] void refuse_hostlist(std::string_view expression, std::string_view reason) {
    throw Error(fmt::format("the host list \"{}\" {}", excerpt(expression), reason));
}

// Splits at the commas and blanks that are outside brackets.
std::vector<std::string_view> host_patterns(std::string_view expression) {
    std::vector<std::string_view> patterns;
    std::size_t start = 0;
    bool in_brackets = false;
    for (std::size_t i = 0; i <= expression.size(); ++i) {
        const char c = i < expression.size() ? expression[i] : ',';
        if (c == '[' || c == ']') {
            if (in_brackets == (c == '[')) refuse_hostlist(expression, "has unbalanced brackets");
            in_brackets = !in_brackets;
        } else if (!in_brackets && (c == ',' || c == ' ')) {
            if (i > start) patterns.push_back(expression.substr(start, i - start));
            start = i + 1;
        }
    }
    if (in_brackets) refuse_hostlist(expression, "has unbalanced brackets");
    return patterns;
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
            for (std::uint64_t number = *first; number <= *last; ++number) {
                longer.push_back(fmt::format("{}{:0{}}", name, number, first_text.size()));
            }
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

}  // namespace cgreap
