// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/leftovers/leftover_store.h"

#include <algorithm>
#include <map>

#include "common/sys/entry.h"

namespace cgreap {

namespace {

constexpr std::size_t kMostLeftoverLists = 256;

std::string leftovers_file(const std::string& job) { return job + ".leftovers"; }

}  // namespace

// A list that cannot be read is empty.
std::map<std::string, LeftoverList> LeftoverStore::all() const {
    std::map<std::string, LeftoverList> lists;
    for (const auto& [job, modified] : state_.files_ending_in(".leftovers")) lists.emplace(job, of_job(job));
    return lists;
}

LeftoverList LeftoverStore::of_job(const std::string& job) const {
    const std::string text = state_.read(leftovers_file(job)).value_or("");
    return {first_of_kind<LeftoverCounts>(text, "leftovers").value_or(LeftoverCounts{}),
            all_of_kind<Leftover>(text, "leftover")};
}

void LeftoverStore::save(const std::string& job, const LeftoverList& list) const {
    const auto stored = state_.files_ending_in(".leftovers");
    const auto modified = [](const auto& file) { return file.second; };
    if (stored.size() >= kMostLeftoverLists) forget(std::ranges::min_element(stored, {}, modified)->first);
    std::string text = to_entry("leftovers", list.counts).encode();
    for (const auto& item : list.items) text += to_entry("leftover", item).encode();
    replace_file(state_.create(), leftovers_file(job), text);
}

void LeftoverStore::forget(const std::string& job) const { state_.remove_if_there(leftovers_file(job)); }

}  // namespace cgreap
