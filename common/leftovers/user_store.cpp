// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/leftovers/user_store.h"

#include <algorithm>

#include "common/base/format.h"
#include "common/sys/entry.h"

namespace cgreap {
namespace {

std::string periods_file(Uid uid) { return fmt::format("{}.periods", uid); }

}  // namespace

std::vector<Period> joined(std::vector<Period> periods) {
    std::ranges::stable_sort(periods, {}, &Period::start);
    std::vector<Period> apart;
    for (auto& period : periods) {
        if (!apart.empty() && period.start <= apart.back().end) {
            apart.back().end = std::max(apart.back().end, period.end);
        } else {
            apart.push_back(std::move(period));
        }
    }
    return apart;
}

std::vector<Uid> UserStore::users_with_periods() const {
    std::vector<Uid> users;
    for (const auto& [name, modified] : state_.files_ending_in(".periods")) {
        if (const auto uid = parse_number<Uid>(name)) users.push_back(*uid);
    }
    return users;
}

std::vector<Period> UserStore::periods(Uid uid) const {
    return all_of_kind<Period>(state_.read(periods_file(uid)).value_or(""), "period");
}

void UserStore::add_period(Uid uid, const Period& period) const {
    append_to_file(lock_briefly(state_.create()), periods_file(uid), to_entry("period", period).encode());
}

void UserStore::drop_periods(Uid uid, std::size_t count) const {
    const Dir dir = lock_briefly(state_.create());
    if (periods(uid).size() == count) dir.check(dir.remove_file(periods_file(uid)), "remove", periods_file(uid));
}

std::set<std::uint64_t> UserStore::kept_folders(Uid uid) const {
    std::set<std::uint64_t> inodes;
    for (const auto& entry : Entry::decode(state_.read(fmt::format("{}.kept", uid)).value_or(""))) {
        std::uint64_t inode = 0;
        entry.get("inode", inode);
        inodes.insert(inode);
    }
    return inodes;
}

void UserStore::save_kept_folders(Uid uid, const std::set<std::uint64_t>& inodes) const {
    std::string text;
    for (const auto inode : inodes) text += Entry("folder").put("inode", inode).encode();
    replace_file(state_.create(), fmt::format("{}.kept", uid), text);
}

}  // namespace cgreap
