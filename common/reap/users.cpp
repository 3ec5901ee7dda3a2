// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/reap/users.h"

#include <algorithm>

#include "common/leftovers/rules.h"
#include "common/sys/name_service.h"

namespace cgreap {

bool is_user_spared(const Node& node, Uid uid, const std::string& known_name) {
    const std::string& spare_users = node.settings().spare_users;
    const bool needs_name = known_name.empty() && !spare_users.empty();
    return is_spared(uid, needs_name ? user_name(uid) : known_name, spare_users);
}

bool has_other_job(Node& node, Uid uid, std::optional<JobId> job) {
    const auto may_be_users = [&](const PresentJob& other) {
        return other.id != job && other.uid.value_or(uid) == uid;
    };
    return std::ranges::any_of(node.present_jobs(0ms), may_be_users);
}

}  // namespace cgreap
