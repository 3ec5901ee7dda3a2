// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/report/log_tally.h"

namespace cgreap {
namespace {

constexpr unsigned kVariantBits = 16;
// A table begins small, because it is quicker for as long as it fits the processor's cache.
constexpr std::size_t kFirstSlots = 512;
constexpr std::size_t kGrowthFactor = 4;

// The top bit is set, because zero marks a free slot.
std::uint64_t slot_value(Fingerprint key, std::uint16_t variant) {
    return (1ULL << 63U) | (raw(key) << kVariantBits) | variant;
}

// All variants of a key lie between the key's own slot and the next free one, which is returned.
std::size_t search_slots(const std::vector<std::uint64_t>& table, std::uint64_t value, SeenKeys::Seen& seen) {
    const std::uint64_t key = value >> kVariantBits;
    const std::size_t mask = table.size() - 1;
    std::size_t slot = key & mask;
    for (; table[slot] != 0; slot = (slot + 1) & mask) {
        if (table[slot] >> kVariantBits != key) continue;
        (table[slot] == value ? seen.this_variant : seen.other_variant) = true;
    }
    return slot;
}

}  // namespace

Fingerprint fingerprint_of(std::initializer_list<std::string_view> parts) {
    constexpr std::uint64_t kLargeOddNumber = 0x9e3779b97f4a7c15;
    std::uint64_t hash = 0;
    for (const auto part : parts) hash = hash * kLargeOddNumber + std::hash<std::string_view>{}(part);
    return Fingerprint{hash};
}

SeenKeys::SeenKeys(std::size_t most_slots) : most_slots_(most_slots), newer_(std::min(most_slots, kFirstSlots)) {}

SeenKeys::Seen SeenKeys::find(Fingerprint key, std::uint16_t variant) const {
    Seen seen;
    search_slots(newer_, slot_value(key, variant), seen);
    if (!older_.empty()) search_slots(older_, slot_value(key, variant), seen);
    return seen;
}

SeenKeys::Seen SeenKeys::add(Fingerprint key, std::uint16_t variant) {
    const std::uint64_t value = slot_value(key, variant);
    Seen seen;
    const std::size_t free_slot = search_slots(newer_, value, seen);
    if (!older_.empty()) search_slots(older_, value, seen);
    if (seen.this_variant) return seen;

    newer_[free_slot] = value;
    ++used_;
    const bool is_full = used_ == newer_.size() / 4 * 3;
    if (is_full) newer_.size() < most_slots_ ? grow() : drop_older_table();
    return seen;
}

void SeenKeys::grow() {
    const std::size_t slots = std::min(newer_.size() * kGrowthFactor, most_slots_);
    const auto values = std::exchange(newer_, std::vector<std::uint64_t>(slots));
    Seen ignored;
    for (const std::uint64_t value : values) {
        if (value != 0) newer_[search_slots(newer_, value, ignored)] = value;
    }
}

void SeenKeys::drop_older_table() {
    has_forgotten_ = !older_.empty();
    older_.swap(newer_);
    newer_.assign(older_.size(), 0);
    used_ = 0;
}

}  // namespace cgreap
