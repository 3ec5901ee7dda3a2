// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "common/job/node.h"
#include "common/state/leftover.h"

namespace cgreap {

// What `cgreap clean` does. It goes by what processes use and by age, and not by which job has made a thing.

struct CleanRequest {
    std::optional<Uid> user;  // without one, only the things of users who are not on the node go
    std::optional<Time> changed_before;

    bool removes() const { return user || changed_before; }
};

struct KeptThing {
    Leftover thing;
    Time changed;
    std::string reason;  // to follow "because"; empty in a mere listing, if --user would remove it
};

struct CleanResult {
    Uid uid{};
    std::string user;
    bool is_on_node = false;
    LeftoverList removed;
    std::vector<KeptThing> kept;  // the largest first
};

// The users who have something in CleanDirs or in the usual places, or an IPC object. System accounts are left out.
std::set<Uid> owners_of_things(const Settings& settings);

// Removes what the request asks for, and logs that. It changes the process's groups, and it can block.
CleanResult clean_by_hand(Node& node, Uid uid, const CleanRequest& request);

}  // namespace cgreap
