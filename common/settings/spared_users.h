// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/settings/config.h"

namespace cgreap {

// SpareUsers, as the name service reads it.
struct SparedUsers {
    std::set<Uid> users;
    std::set<Gid> groups;
    std::vector<std::string> unknown_names;
};

// Throws if the name service does not answer.
SparedUsers look_up_spared_users(std::string_view spare_users);

// Whether nothing of this user's may be removed or killed. Throws if that cannot be told. A name in the list that
// nobody has is such a case, because it may be this user's, misspelt.
bool is_spared(Uid uid, const std::string& known_name, const Config& config);

}  // namespace cgreap
