// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/leftovers/removal_record.h"
#include "common/leftovers/user_ids.h"
#include "common/leftovers/user_store.h"
#include "common/leftovers/user_watch.h"
#include "common/outcome/leftover.h"

namespace cgreap {

struct RemovalTask {
    const UserIds& ids;
    std::vector<Period> periods;  // in order, and at least one
    bool dry_run = false;
    std::set<Pid> would_be_killed;
    std::set<std::uint64_t> kept_folders;
};

struct Removal {
    LeftoverList removed;  // only a dry run has the items
    bool something_waits = false;
    std::optional<Pid> awaited;
    std::set<std::uint64_t> kept_folders;  // the inodes of those that stay for good

    static void each_field(auto& removal, auto visit) {
        visit("removed", removal.removed);
        visit("something_waits", removal.something_waits);
        visit("awaited", removal.awaited);
    }
};

// Removes what CleanDirs and CleanIPC ask for, if the user has left the node: first dead mounts, then trees and IPC
// objects. It can block and it changes the process's groups, so call it in a child.
// `on_all_gone` is called once no job can find any of it, before the slow deletion of the folders' contents.
Removal remove_things_of_user(const RemovalTask& task, const Settings& settings, UserWatch& watch,
                              RemovalRecord& record, const std::function<void()>& on_all_gone);

}  // namespace cgreap
