// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/leftovers/inventory.h"
#include "common/sys/file_rights.h"

namespace cgreap {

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

}  // namespace cgreap
