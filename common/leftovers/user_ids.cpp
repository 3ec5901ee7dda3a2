// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/leftovers/user_ids.h"

#include <algorithm>

#include "common/base/text.h"
#include "common/proc/process.h"
#include "common/sys/dir.h"
#include "common/sys/name_service.h"

namespace cgreap {

std::vector<IdRange> parse_subordinate_ids(std::string_view text, Uid uid, std::string_view name) {
    std::vector<IdRange> own;
    std::vector<IdRange> of_others;
    // "OWNER:FIRST:COUNT"
    for (const auto line : split(text, "\n")) {
        const auto fields = split(trim(line), ":");
        if (fields.size() != 3 || fields[0].starts_with('#')) continue;
        const auto first = parse_number<std::uint32_t>(fields[1]);
        const auto count = parse_number<std::uint32_t>(fields[2]);
        const bool is_own = fields[0] == name || parse_number<Uid>(fields[0]) == uid;
        if (first && count) (is_own ? own : of_others).push_back({*first, *count});
    }
    std::erase_if(own, [&](const IdRange& range) {
        return std::ranges::any_of(of_others, [&](const IdRange& other) {
            return other.first < range.first + range.count && range.first < other.first + other.count;
        });
    });
    return own;
}

const std::vector<IdRange>& UserIds::subordinate() const {
    if (subordinate_) return *subordinate_;
    const bool is_in_directory = has_subordinate_ids_in_directory();
    std::string text = is_in_directory ? "" : read_file("/etc/subuid").value_or("");
    if (text.empty() && !is_in_directory) return subordinate_.emplace();

    const std::string name = is_real_name(known_name_) ? known_name_ : user_name(uid_);
    if (is_in_directory) text = subordinate_ids_from_directory(name);
    return subordinate_.emplace(parse_subordinate_ids(text, uid_, name));
}

bool UserIds::includes(Uid id) const {
    if (id == uid_) return true;
    const auto has_id = [&](const IdRange& range) {
        return range.first <= raw(id) && raw(id) < range.first + range.count;
    };
    if (is_system_account(id) || std::ranges::none_of(subordinate(), has_id)) return false;
    if (!is_account_.contains(id)) is_account_.emplace(id, find_account(to_string(id)).has_value());
    return !is_account_.at(id);
}

bool UserIds::is_in_group(Gid gid) const {
    if (!groups_) {
        const auto account = find_account(to_string(uid_));
        groups_ = account ? groups_of(*account) : std::set<Gid>{};
    }
    return groups_->contains(gid);
}

bool UserIds::may_have_process() const { return cgreap::may_have_process(uid_) || !subordinate().empty(); }

}  // namespace cgreap
