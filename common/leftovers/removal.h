// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/leftovers/user_watch.h"
#include "common/proc/mounts.h"
#include "common/proc/page_owners.h"
#include "common/state/leftovers.h"
#include "common/state/user_store.h"

namespace cgreap {

struct RemovalTask {
    Uid uid{};
    // What was made in the run and is charged to these cgroups is proven to be the job's.
    std::vector<Period> run;  // one, or none if no job has just ended
    std::set<CgroupId> cgroups;
    // All else that was made in these goes once the user has neither a job nor a process here.
    std::vector<Period> periods;
    bool dry_run = false;
    std::set<Pid> would_be_killed;
    Duration limit{};
};

struct Removal {
    LeftoverList removed;  // only a dry run has the items
    bool was_cut_short = false;
    bool something_waits = false;
    std::string error;

    static void each_field(auto& removal, auto visit) {
        visit("was_cut_short", removal.was_cut_short);
        visit("something_waits", removal.something_waits);
        visit("error", removal.error);
    }
};

// Removes files and IPC objects as CleanDirs and CleanIPC ask, from a child process.
Removal remove_files_and_ipc(const RemovalTask& task, const Settings& settings, UserWatch& watch);

// Why a folder of CleanDirs is not cleaned. Empty if it is.
std::string reason_against_folder(const std::string& folder, const std::vector<Mount>& mounts);

}  // namespace cgreap
