// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/bytes.h"
#include "common/base/clock.h"
#include "common/base/names.h"
#include "common/base/text.h"

namespace cgreap {

// One line of a state file: "VERSION KIND key=value ... .". The final dot tells a whole line from a torn one.
// Readers pass over kinds and keys that they do not know, so only a change of meaning needs a new version.
class Entry {
public:
    static constexpr std::string_view kFormatVersion = "1";

    explicit Entry(std::string_view kind) : kind_(kind) {}

    const std::string& kind() const { return kind_; }
    const std::vector<std::pair<std::string, std::string>>& fields() const { return fields_; }

    // Stores a field, unless it is empty or has no value.
    template <class T>
    Entry& put(std::string_view key, const T& value) {
        if (auto text = to_text(value); !text.empty()) fields_.emplace_back(key, std::move(text));
        return *this;
    }

    // A timestamp takes two fields: KEY has the wall-clock time, and KEY_uptime has "BOOT:MILLISECONDS".
    Entry& put(std::string_view key, const Timestamp& value);
    Entry& put(std::string_view key, const std::optional<Timestamp>& value);
    const Entry& get(std::string_view key, Timestamp& value) const;
    const Entry& get(std::string_view key, std::optional<Timestamp>& value) const;

    Entry& put(std::string_view key, const std::set<Time>& values);
    const Entry& get(std::string_view key, std::set<Time>& values) const;

    // Leaves `value` as it is if the field is missing or malformed.
    template <class T>
    const Entry& get(std::string_view key, T& value) const {
        for (const auto& [name, text] : fields_) {
            if (name == key) from_text(text, value);
        }
        return *this;
    }

    std::string encode() const;
    static std::vector<Entry> decode(std::string_view text);

private:
    template <class T>
    static std::string to_text(const T& value) {
        if constexpr (std::is_convertible_v<T, std::string_view>) {
            return std::string(value);
        } else if constexpr (std::is_same_v<T, char>) {
            return {value};
        } else if constexpr (std::is_same_v<T, Bytes>) {
            return std::to_string(value.count);
        } else if constexpr (std::is_same_v<T, Time>) {
            return std::to_string(value.time_since_epoch().count());
        } else if constexpr (requires { value.has_value(); }) {
            return value ? to_text(*value) : "";
        } else {
            using std::to_string;
            return to_string(value);
        }
    }

    template <class T>
    static bool from_text(const std::string& text, T& value) {
        const auto store = [&](const auto& parsed, auto convert) {
            if (parsed) value = convert(*parsed);
            return parsed.has_value();
        };
        const auto same = [](auto parsed) { return parsed; };
        if constexpr (std::is_same_v<T, std::string>) {
            return store(std::optional(text), same);
        } else if constexpr (std::is_same_v<T, char>) {
            return store(std::optional(text), [](const std::string& letters) { return letters[0]; });
        } else if constexpr (std::is_same_v<T, bool>) {
            return store(parse_number<unsigned>(text), [](unsigned number) { return number != 0; });
        } else if constexpr (std::is_same_v<T, Bytes>) {
            return store(parse_number<std::uint64_t>(text), [](auto count) { return Bytes{count}; });
        } else if constexpr (std::is_same_v<T, Time>) {
            // The bound keeps differences of times clear of overflow.
            return store(parse_number<std::uint64_t>(text), [](auto ms) { return Time(Duration(ms % (1ULL << 50U))); });
        } else if constexpr (requires { value.has_value(); }) {
            typename T::value_type inner{};
            return from_text(text, inner) && store(std::optional(inner), same);
        } else if constexpr (NamedEnum<T>) {
            return store(from_name<T>(text), same);
        } else {
            return store(parse_number<T>(text), same);
        }
    }

    std::string kind_;
    std::vector<std::pair<std::string, std::string>> fields_;
};

// A stored type lists its fields once, in `each_field(value, visit)`, for both directions.

template <class T>
Entry to_entry(std::string_view kind, const T& value) {
    Entry entry(kind);
    T::each_field(value, [&](std::string_view key, const auto& field) { entry.put(key, field); });
    return entry;
}

template <class T>
T from_entry(const Entry& entry) {
    T value{};
    T::each_field(value, [&](std::string_view key, auto& field) { entry.get(key, field); });
    return value;
}

template <class T>
std::optional<T> first_of_kind(const std::vector<Entry>& entries, std::string_view kind) {
    for (const auto& entry : entries) {
        if (entry.kind() == kind) return from_entry<T>(entry);
    }
    return std::nullopt;
}

}  // namespace cgreap
