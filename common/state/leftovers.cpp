// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/state/leftovers.h"

#include "common/base/text.h"

namespace cgreap {
namespace {

constexpr std::size_t kMostLeftoverLists = 256;

std::string leftovers_file(const std::string& job) { return job + ".leftovers"; }

}  // namespace

std::string encode(const LeftoverList& list) {
    std::string text = to_entry("leftovers", list.counts).encode();
    for (const auto& item : list.items) text += to_entry("leftover", item).encode();
    return text;
}

LeftoverList decode_leftovers(std::string_view text) {
    LeftoverList list;
    for (const auto& entry : Entry::decode(text)) {
        if (entry.kind() == "leftovers") list.counts = from_entry<LeftoverCounts>(entry);
        if (entry.kind() == "leftover") list.items.push_back(from_entry<Leftover>(entry));
    }
    return list;
}

// The oldest first.
std::vector<std::string> LeftoverStore::jobs() const {
    const auto dir = state_.find_if_usable();
    if (!dir) return {};
    std::multimap<Time, std::string> by_age;
    for (const auto& entry : dir->entries()) {
        const auto [job, kind] = split_once(entry.name, '.');
        const auto status = kind == "leftovers" ? dir->status_of(entry.name) : std::nullopt;
        if (status) by_age.emplace(modified_at(*status), job);
    }
    std::vector<std::string> names;
    names.reserve(by_age.size());
    for (auto& [time, job] : by_age) names.push_back(std::move(job));
    return names;
}

LeftoverList LeftoverStore::of_job(const std::string& job) const {
    return decode_leftovers(state_.read(leftovers_file(job)).value_or(""));
}

void LeftoverStore::save(const std::string& job, const LeftoverList& list) const {
    const auto stored = jobs();
    if (stored.size() >= kMostLeftoverLists) forget(stored.front());
    replace_file(state_.create(), leftovers_file(job), encode(list));
}

void LeftoverStore::forget(const std::string& job) const {
    if (const auto dir = state_.find_if_usable()) dir->remove_file(leftovers_file(job));
}

}  // namespace cgreap
