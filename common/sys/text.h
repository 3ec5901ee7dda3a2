// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace cgreap {

inline constexpr std::string_view kBlanks = " \t\r\n\v\f";

std::string_view trim(std::string_view text);

// The non-empty pieces between any of the separators.
std::vector<std::string_view> split(std::string_view text, std::string_view separators = kBlanks);

// What stands before and after the first separator; all of the text and nothing if there is none.
std::pair<std::string_view, std::string_view> split_once(std::string_view text, char separator);

std::string join(std::span<const std::string> pieces, std::string_view separator);
std::string replace_all(std::string_view text, std::string_view from, std::string_view to);
std::string lower(std::string_view text);
bool same_ignoring_case(std::string_view a, std::string_view b);

inline bool contains(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

// Whether a comma-separated list has the item, in any letter case.
bool list_has(std::string_view list, std::string_view item);

std::string_view base_name(std::string_view path);
std::string_view dir_name(std::string_view path);

// Printable ASCII only: other bytes, the backslash and whatever is in `also` become \xNN.
std::string escape(std::string_view text, std::string_view also = {});
std::string unescape(std::string_view text);

// Escaped, and cut short for use in a message.
std::string excerpt(std::string_view text, std::size_t most = 80);

// All of the text as an integer or an id, or nothing.
template <class T>
std::optional<T> parse_number(std::string_view text, int base = 10) {
    if constexpr (std::is_enum_v<T>) {
        const auto value = parse_number<std::underlying_type_t<T>>(text, base);
        return value ? std::optional(T{*value}) : std::nullopt;
    } else {
        T value{};
        const char* const end = text.data() + text.size();
        const auto [stop, error] = std::from_chars(text.data(), end, value, base);
        return error == std::errc{} && stop == end ? std::optional(value) : std::nullopt;
    }
}

// The number after `key` in lines of "key number", the form of the kernel's statistics files.
std::optional<std::uint64_t> keyed_number(std::string_view text, std::string_view key);

// Whether `path` is `ancestor` or lies below it.
bool is_within(std::string_view path, std::string_view ancestor);

// Whether the word belongs to the list in the setting before it, as "b" does after "Key=a,".
bool continues_list(std::string_view before, std::string_view word);
std::vector<std::string> with_lists_joined(const std::vector<std::string>& words);

}  // namespace cgreap
