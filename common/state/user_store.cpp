// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/state/user_store.h"

#include <algorithm>

#include "common/base/format.h"
#include "common/state/entry.h"

namespace cgreap {
namespace {

std::string periods_file(Uid uid) { return fmt::format("{}.periods", uid); }

void save_periods(const Dir& dir, Uid uid, const std::vector<Period>& periods) {
    std::string text;
    for (const auto& period : periods) text += to_entry("period", period).encode();
    if (text.empty()) return dir.check(dir.remove_file(periods_file(uid)), "remove", periods_file(uid));
    replace_file(dir, periods_file(uid), text);
}

}  // namespace

std::vector<Period> with_period(std::vector<Period> periods, Period added) {
    constexpr std::size_t kMostPeriods = 16;
    periods.push_back(std::move(added));
    std::ranges::stable_sort(periods, {}, &Period::start);
    std::vector<Period> joined;
    for (auto& period : periods) {
        if (!joined.empty() && period.start <= joined.back().end) {
            joined.back().end = std::max(joined.back().end, period.end);
        } else {
            joined.push_back(std::move(period));
        }
    }
    if (joined.size() > kMostPeriods) joined.erase(joined.begin());
    return joined;
}

std::optional<Timestamp> UserStore::last_job_end(Uid uid) const {
    std::optional<Timestamp> end;
    for (const auto& entry : Entry::decode(state_.read(fmt::format("{}.user", uid)).value_or("")))
        entry.get("last_job_end", end);
    return end;
}

void UserStore::note_job_end(Uid uid, Timestamp at) const {
    replace_file(state_.create(), fmt::format("{}.user", uid), Entry("user").put("last_job_end", at).encode());
}

std::vector<Uid> UserStore::users_with_periods() const {
    std::vector<Uid> users;
    const auto dir = state_.find_if_usable();
    for (const auto& entry : dir ? dir->entries() : std::vector<DirEntry>{}) {
        const auto [name, kind] = split_once(entry.name, '.');
        const auto uid = parse_number<Uid>(name);
        if (uid && kind == "periods") users.push_back(*uid);
    }
    return users;
}

std::vector<Period> UserStore::periods(Uid uid) const {
    std::vector<Period> all;
    for (const auto& entry : Entry::decode(state_.read(periods_file(uid)).value_or(""))) {
        if (entry.kind() == "period") all.push_back(from_entry<Period>(entry));
    }
    return all;
}

void UserStore::add_period(Uid uid, const Period& period) const {
    const Dir dir = lock_briefly(state_.create());
    save_periods(dir, uid, with_period(periods(uid), period));
}

void UserStore::drop_periods(Uid uid, Time ended_by) const {
    const Dir dir = lock_briefly(state_.create());
    auto later = periods(uid);
    std::erase_if(later, [&](const Period& period) { return period.end <= ended_by; });
    save_periods(dir, uid, later);
}

}  // namespace cgreap
