// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/sys/clock.h"
#include "common/sys/values.h"

namespace cgreap {

// The text of a value, as it is stored and as a child process sends it back. Empty for what has no value.
template <class T>
std::string to_text(const T& value);

// Returns false, and leaves `value` as it is, if the text is empty or malformed.
template <class T>
bool from_text(const std::string& text, T& value);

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
    Entry& put(std::string_view key, const std::optional<Timestamp>& value) { return value ? put(key, *value) : *this; }
    const Entry& get(std::string_view key, Timestamp& value) const;
    const Entry& get(std::string_view key, std::optional<Timestamp>& value) const;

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
    std::string kind_;
    std::vector<std::pair<std::string, std::string>> fields_;
};

// Lists the fields of a struct that are stored, or that a child process sends back. Each is stored under its name,
// so a new name is a change of the format.
#define CGREAP_FIELDS(...)                                  \
    static constexpr const char* kFields = #__VA_ARGS__;    \
    void with_fields(const auto& use) { use(__VA_ARGS__); } \
    void with_fields(const auto& use) const { use(__VA_ARGS__); }

template <class T>
void for_each_field(T& value, const auto& visit) {
    static const auto keys = split(T::kFields, ", ");
    auto key = keys.begin();
    value.with_fields([&](auto&... field) { (visit(*key++, field), ...); });
}

// For a struct that has only counts and sizes.
template <class T>
void add_fields(T& sum, const T& more) {
    sum.with_fields([&](auto&... total) { more.with_fields([&](const auto&... part) { ((total += part), ...); }); });
}

// One entry with the fields of all the values.
Entry to_entry(std::string_view kind, const auto&... values) {
    Entry entry(kind);
    (for_each_field(values, [&](std::string_view key, const auto& field) { entry.put(key, field); }), ...);
    return entry;
}

// One line for each value.
std::string encode_all(std::string_view kind, const auto& values) {
    std::string text;
    for (const auto& value : values) text += to_entry(kind, value).encode();
    return text;
}

template <class T>
T from_entry(const Entry& entry) {
    T value{};
    for_each_field(value, [&](std::string_view key, auto& field) { entry.get(key, field); });
    return value;
}

template <class T>
std::vector<T> all_of_kind(std::string_view text, std::string_view kind) {
    std::vector<T> values;
    for (const auto& entry : Entry::decode(text)) {
        if (entry.kind() == kind) values.push_back(from_entry<T>(entry));
    }
    return values;
}

template <class T>
std::optional<T> first_of_kind(std::string_view text, std::string_view kind) {
    auto values = all_of_kind<T>(text, kind);
    return values.empty() ? std::nullopt : std::optional(std::move(values.front()));
}

template <class T>
concept IsList = requires(T value) {
    value.begin();
};

template <class T>
concept IsOptional = requires(T value) {
    value.has_value();
};

// A type that takes several entries reads them itself, and has a function `encode` that writes them.
template <class T>
concept HasLines = requires(std::string text) {
    T::from_lines(text);
};

template <class T>
std::string to_text(const T& value) {
    if constexpr (std::is_convertible_v<T, std::string_view>) {
        return std::string(value);
    } else if constexpr (std::is_same_v<T, char>) {
        return {value};
    } else if constexpr (std::is_same_v<T, Bytes>) {
        return std::to_string(value.count);
    } else if constexpr (std::is_same_v<T, Duration>) {
        return std::to_string(value.count());
    } else if constexpr (std::is_same_v<T, Time>) {
        return to_text(value.time_since_epoch());
    } else if constexpr (IsOptional<T>) {
        return value ? to_text(*value) : "";
    } else if constexpr (IsList<T>) {
        std::string list;
        for (const auto& item : value) list += (list.empty() ? "" : ",") + escape(to_text(item), ",");
        return list;
    } else if constexpr (HasLines<T>) {
        return encode(value);
    } else if constexpr (std::is_class_v<T>) {
        return to_entry("value", value).encode();
    } else if constexpr (std::is_enum_v<T> && !NamedEnum<T>) {
        return std::to_string(raw(value));
    } else {
        using std::to_string;
        return to_string(value);
    }
}

template <class T>
std::optional<T> parse_text(const std::string& text) {
    if constexpr (std::is_same_v<T, std::string>) {
        return text;
    } else if constexpr (std::is_same_v<T, char>) {
        return text.front();
    } else if constexpr (std::is_same_v<T, bool>) {
        return text != "0";
    } else if constexpr (std::is_same_v<T, Bytes>) {
        const auto count = parse_number<std::uint64_t>(text);
        return count ? std::optional(Bytes{*count}) : std::nullopt;
    } else if constexpr (std::is_same_v<T, Duration> || std::is_same_v<T, Time>) {
        // The bound keeps differences of times clear of overflow.
        const auto number = parse_number<std::uint64_t>(text);
        return number ? std::optional(T(Duration(*number % (1ULL << 50U)))) : std::nullopt;
    } else if constexpr (IsList<T>) {
        T items;
        for (const auto piece : split(text, ",")) {
            if (auto item = parse_text<typename T::value_type>(unescape(piece)))
                items.insert(items.end(), std::move(*item));
        }
        return items;
    } else if constexpr (HasLines<T>) {
        return T::from_lines(text);
    } else if constexpr (std::is_class_v<T>) {
        return first_of_kind<T>(text, "value");
    } else if constexpr (NamedEnum<T>) {
        return from_name<T>(text);
    } else {
        return parse_number<T>(text);
    }
}

template <class T>
bool from_text(const std::string& text, T& value) {
    if constexpr (IsOptional<T>) {
        typename T::value_type inner{};
        if (!from_text(text, inner)) return false;
        value = std::move(inner);
    } else {
        auto parsed = text.empty() ? std::nullopt : parse_text<T>(text);
        if (!parsed) return false;
        value = std::move(*parsed);
    }
    return true;
}

}  // namespace cgreap
