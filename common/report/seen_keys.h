// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string_view>
#include <vector>

namespace cgreap {

enum class Fingerprint : std::uint64_t {};

Fingerprint fingerprint_of(std::initializer_list<std::string_view> parts);

// Remembers keys, and the variants of each, in two tables of a bounded size. When both are full, the older is dropped.
class SeenKeys {
public:
    struct Seen {
        bool this_variant = false;
        bool other_variant = false;

        bool any() const { return this_variant || other_variant; }
    };

    // The slots of each table are a power of two, and take eight bytes each.
    explicit SeenKeys(std::size_t most_slots);

    Seen find(Fingerprint key, std::uint16_t variant = 0) const;
    // Says what was known before.
    Seen add(Fingerprint key, std::uint16_t variant = 0);
    bool has_forgotten() const { return has_forgotten_; }

private:
    void grow();
    void drop_older_table();

    std::size_t most_slots_;
    std::vector<std::uint64_t> newer_;
    std::vector<std::uint64_t> older_;
    std::size_t used_ = 0;
    bool has_forgotten_ = false;
};

}  // namespace cgreap
