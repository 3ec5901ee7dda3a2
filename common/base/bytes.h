// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <compare>
#include <cstdint>
#include <string>

namespace cgreap {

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
std::string to_string(Bytes size);

}  // namespace cgreap
