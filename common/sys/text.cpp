// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/sys/text.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "common/sys/values.h"

namespace cgreap {
namespace {

constexpr auto kNowhere = std::string_view::npos;

char lower_ascii(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; }

}  // namespace

std::string_view trim(std::string_view text) {
    const auto first = text.find_first_not_of(kBlanks);
    return first == kNowhere ? std::string_view{} : text.substr(first, text.find_last_not_of(kBlanks) - first + 1);
}

std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
    std::vector<std::string_view> pieces;
    for (auto start = text.find_first_not_of(separators); start != kNowhere;) {
        const auto end =
            separators.size() == 1 ? text.find(separators[0], start) : text.find_first_of(separators, start);
        pieces.push_back(text.substr(start, end - start));
        start = text.find_first_not_of(separators, end);
    }
    return pieces;
}

std::pair<std::string_view, std::string_view> split_once(std::string_view text, char separator) {
    const auto at = text.find(separator);
    if (at == kNowhere) return {text, {}};
    return {text.substr(0, at), text.substr(at + 1)};
}

std::string join(std::span<const std::string> pieces, std::string_view separator) {
    return fmt::format("{}", fmt::join(pieces, separator));
}

std::string replace_all(std::string_view text, std::string_view from, std::string_view to) {
    std::string result;
    for (auto at = text.find(from); at != kNowhere; at = text.find(from)) {
        result.append(text.substr(0, at)).append(to);
        text.remove_prefix(at + from.size());
    }
    return result.append(text);
}

std::string lower(std::string_view text) {
    std::string result(text);
    std::ranges::transform(result, result.begin(), lower_ascii);
    return result;
}

bool same_ignoring_case(std::string_view a, std::string_view b) {
    return std::ranges::equal(a, b, {}, lower_ascii, lower_ascii);
}

bool list_has(std::string_view list, std::string_view item) {
    return std::ranges::any_of(split(list, ","), [&](auto entry) { return same_ignoring_case(trim(entry), item); });
}

std::string_view base_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

std::string_view dir_name(std::string_view path) {
    const auto slash = path.rfind('/');
    if (slash == kNowhere) return ".";
    return path.substr(0, std::max<std::size_t>(slash, 1));
}

std::string escape(std::string_view text, std::string_view also) {
    std::string result;
    for (const char c : text) {
        const auto byte = static_cast<unsigned char>(c);
        if (byte < ' ' || byte > '~' || c == '\\' || also.find(c) != kNowhere) {
            result += fmt::format("\\x{:02x}", unsigned{byte});
        } else {
            result += c;
        }
    }
    return result;
}

std::string unescape(std::string_view text) {
    std::string result;
    while (!text.empty()) {
        const bool escaped = text.starts_with("\\x") && text.size() >= 4;
        const auto byte = escaped ? parse_number<unsigned char>(text.substr(2, 2), 16) : std::nullopt;
        result += byte ? static_cast<char>(*byte) : text.front();
        text.remove_prefix(byte ? 4 : 1);
    }
    return result;
}

std::string excerpt(std::string_view text, std::size_t most) {
    return escape(text.substr(0, most)) + (text.size() > most ? "..." : "");
}

std::optional<std::uint64_t> keyed_number(std::string_view text, std::string_view key) {
    for (auto at = text.find(key); at != kNowhere; at = text.find(key, at + 1)) {
        const auto rest = split_once(text.substr(at + key.size()), '\n').first;
        const bool whole_key = (at == 0 || text[at - 1] == '\n') && (rest.starts_with(' ') || rest.starts_with('\t'));
        if (const auto words = split(rest); whole_key && !words.empty()) return parse_number<std::uint64_t>(words[0]);
    }
    return std::nullopt;
}

bool is_within(std::string_view path, std::string_view ancestor) {
    if (!path.starts_with(ancestor)) return false;
    return path.size() == ancestor.size() || ancestor.ends_with('/') || path[ancestor.size()] == '/';
}

bool continues_list(std::string_view before, std::string_view word) {
    return !contains(word, "=") && (before.ends_with(',') || word.starts_with(','));
}

std::vector<std::string> with_lists_joined(const std::vector<std::string>& words) {
    std::vector<std::string> joined;
    for (const auto& word : words) {
        if (!joined.empty() && continues_list(joined.back(), word)) {
            joined.back() += word;
        } else {
            joined.push_back(word);
        }
    }
    return joined;
}

}  // namespace cgreap
