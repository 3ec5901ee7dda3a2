// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <cstdint>
#include <string>
#include <type_traits>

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

inline std::string to_string(JobId id) { return std::to_string(raw(id)); }
inline std::string to_string(Uid id) { return std::to_string(raw(id)); }
inline std::string to_string(Gid id) { return std::to_string(raw(id)); }
inline std::string to_string(Pid id) { return std::to_string(raw(id)); }

}  // namespace cgreap
