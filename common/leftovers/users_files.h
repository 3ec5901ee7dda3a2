// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/leftovers/user_ids.h"
#include "common/proc/folder_walk.h"

namespace cgreap {

struct FileSearch {
    const UserIds& ids;
    std::optional<Gid> gid;  // the job's; without it, the user may be in any group
    Time since;              // in a folder that was last changed before this, only the subfolders are visited
    std::function<bool()> keep_going = [] { return true; };
    // Called for each file or folder of another user's that this user could replace.
    std::function<void(const Dir&, const DirEntry&, const FileStatus&)> on_replaceable = [](const auto&...) {};
};

// Returns whether the search is to go into the entry, if that is a folder.
using UsersFileVisitor = std::function<bool(const Dir& folder, const DirEntry& entry, const FileStatus& status)>;

// Visits the user's files and folders below `top`, wherever that user may make and remove them. So it passes over
// another user's tree without a look inside. Returns false if it has not seen all.
bool for_each_file_of_user(const Dir& top, const MountPoints& mounts, const FileSearch& search,
                           const UsersFileVisitor& visit);

}  // namespace cgreap
