// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/leftovers/removal_record.h"

namespace cgreap {

// Whose rights to files this process has, until the object ends. For a child process, which loses its groups.
// The real and effective user stay root, so no user can signal or trace it.
class FileRights {
public:
    FileRights(Gid gid, const std::set<Gid>& other_groups);
    FileRights(const FileRights&) = delete;
    FileRights& operator=(const FileRights&) = delete;
    ~FileRights();

    void become(Uid uid);

private:
    Uid current_ = kRoot;
};

// Removes trees with no rights beyond those of their owners, who are the user and the user's subordinate ids.
// For a child process.
class TreeRemover {
public:
    TreeRemover(const UserIds& ids, Gid gid) : ids_(ids), rights_(gid, ids.known_groups()) {}

    // Removes a file, or renames a folder aside. Either way the whole tree vanishes in one step.
    // Returns 0 or errno, which is ENOENT if the tree has gone or been replaced since it was found.
    int take_away(Tree& tree, Uid owner);

    // Deletes a folder that was renamed aside. False if a part of it stays.
    bool delete_folder(const Tree& tree, Uid owner);

    // Gives the process root's rights back, for what it does between two trees.
    void pause() { rights_.become(kRoot); }

private:
    const std::optional<Dir>& parent_of(const Tree& tree);
    void become_owner_of(const Dir& folder);

    const UserIds& ids_;
    FileRights rights_;
    std::shared_ptr<const TreeParent> last_parent_;
    std::optional<Dir> last_folder_;
};

struct Removal {
    LeftoverList removed;  // only a dry run and a removal by hand have the items
    bool something_waits = false;
    std::optional<Pid> awaited;
    std::optional<JobId> awaited_job;
    bool waits_for_others = false;  // though the user has left

    CGREAP_FIELDS(removed, something_waits, awaited, awaited_job)
};

Leftover as_leftover(const Thing& thing);
void add_removed(LeftoverCounts& counts, const Thing& thing);
// Removes each thing of the inventory that has no obstacle, for as long as the user has left the node. It can block
// and it changes the process's groups, so call it in a child.
// `on_all_gone` is called once no job can find any of it, before the slow deletion of the folders' contents.
Removal remove_things_of_user(const InventoryRequest& request, UserWatch& watch, const Makers& makers,
                              const std::function<void(const RemovalRecord&)>& on_all_gone);

}  // namespace cgreap
