// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <fmt/format.h>
#include <sys/types.h>

#include <compare>
#include <concepts>
#include <set>

#include "common/sys/text.h"

namespace cgreap {

enum class JobId : std::uint32_t {};
enum class Uid : std::uint32_t {};
enum class Gid : std::uint32_t {};
enum class Pid : std::int32_t {};

inline constexpr Uid kRoot{0};

// Root, the accounts of daemons, and nobody.
constexpr bool is_system_account(Uid uid) { return uid < Uid{1000} || uid == Uid{65534}; }

template <class Id>
constexpr auto raw(Id id) {
    return static_cast<std::underlying_type_t<Id>>(id);
}

template <class T>
concept IsId = std::same_as<T, JobId> || std::same_as<T, Uid> || std::same_as<T, Gid> || std::same_as<T, Pid>;

std::string to_string(IsId auto id) { return std::to_string(raw(id)); }

using DeviceSet = std::set<dev_t>;

// Declares an enum whose values are printed and stored by their names.
#define CGREAP_NAMED_ENUM(Enum, ...) \
    enum class Enum { __VA_ARGS__ }; \
    constexpr std::string_view list_of_names(Enum /*unused*/) { return #__VA_ARGS__; }

template <class Enum>
concept NamedEnum = requires(Enum value) {
    list_of_names(value);
};

template <NamedEnum Enum>
const std::vector<std::string_view>& names_of() {
    static const auto names = split(list_of_names(Enum{}), ", ");
    return names;
}

template <NamedEnum Enum>
std::vector<Enum> values_of() {
    std::vector<Enum> values(names_of<Enum>().size());
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = static_cast<Enum>(i);
    return values;
}

template <NamedEnum Enum>
std::string to_string(Enum value) {
    return std::string(names_of<Enum>().at(static_cast<std::size_t>(value)));
}

template <NamedEnum Enum>
std::optional<Enum> from_name(std::string_view name) {
    const auto& all = names_of<Enum>();
    for (std::size_t i = 0; i < all.size(); ++i) {
        if (name == all[i]) return static_cast<Enum>(i);
    }
    return std::nullopt;
}

struct Bytes {
    std::uint64_t count = 0;

    auto operator<=>(const Bytes&) const = default;  // NOLINT(modernize-use-nullptr): a false alarm on <=>

    Bytes& operator+=(Bytes other) {
        count += other.count;
        return *this;
    }
};

constexpr Bytes kib(std::uint64_t count) { return {count << 10U}; }
constexpr Bytes mib(std::uint64_t count) { return {count << 20U}; }

constexpr Bytes operator+(Bytes a, Bytes b) { return {a.count + b.count}; }

// Stops at zero: the kernel's counters are read one by one and need not agree.
constexpr Bytes operator-(Bytes a, Bytes b) { return {a.count > b.count ? a.count - b.count : 0}; }

// "0", "12K", "7.3G": powers of 1024, as Slurm counts.
inline std::string to_string(Bytes size) {
    if (size.count < 1024) return std::to_string(size.count);
    constexpr std::string_view kUnits = "KMGTPE";
    double value = static_cast<double>(size.count) / 1024;
    std::size_t unit = 0;
    for (; value >= 1023.5; ++unit) value /= 1024;
    const int decimals = value < 9.95 && unit > 0 ? 1 : 0;
    return fmt::format("{:.{}f}{}", value, decimals, kUnits[unit]);
}

// The types that fmt prints through their to_string().
template <class T>
concept Printable = NamedEnum<T> || IsId<T> || std::same_as<T, Bytes>;

}  // namespace cgreap

template <cgreap::Printable T>
struct fmt::formatter<T, char> {
    constexpr auto parse(fmt::format_parse_context& context) { return context.begin(); }

    template <class Context>
    auto format(const T& value, Context& context) const {
        return fmt::format_to(context.out(), "{}", cgreap::to_string(value));
    }
};
