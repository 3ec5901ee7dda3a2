// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/leftovers/removal_record.h"
#include "common/leftovers/user_watch.h"

namespace cgreap {

struct Removal {
    LeftoverList removed;  // only a dry run has the items
    bool something_waits = false;
    std::optional<Pid> awaited;
    std::optional<JobId> awaited_job;
    bool waits_for_others = false;  // though the user has left

    static void each_field(auto& removal, auto visit) {
        visit("removed", removal.removed);
        visit("something_waits", removal.something_waits);
        visit("awaited", removal.awaited);
        visit("awaited_job", removal.awaited_job);
    }
};

// Removes each thing of the inventory that has no obstacle, for as long as the user has left the node. It can block
// and it changes the process's groups, so call it in a child.
// `on_all_gone` is called once no job can find any of it, before the slow deletion of the folders' contents.
Removal remove_things_of_user(const InventoryRequest& request, UserWatch& watch, const Makers& makers,
                              const std::function<void(const RemovalRecord&)>& on_all_gone);

}  // namespace cgreap
