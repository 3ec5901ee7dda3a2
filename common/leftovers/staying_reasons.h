// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/leftovers/trees.h"
#include "common/proc/process.h"

namespace cgreap {

// What is known of a user whose jobs have left something.
struct UserFacts {
    std::string doubt;  // why it cannot be told whether the user is spared
    bool is_spared = false;
    bool has_job = false;
    std::optional<Process> login;
    bool is_dry_run = false;
    bool has_stored_periods = false;
};

struct StayingReason {
    std::string text;  // to follow "it stays because"
    bool ends_by_itself = false;
};

// `missing_setting` is empty if the settings ask for the thing's removal. Only a tree has an obstacle.
StayingReason why_it_stays(const UserFacts& user, std::string_view missing_setting, Obstacle obstacle = Obstacle::none,
                           Pid used_by = {});

}  // namespace cgreap
