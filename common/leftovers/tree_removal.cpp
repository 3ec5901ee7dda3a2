// SPDX-License-Identifier: GPL-2.0-or-later
#include <grp.h>
#include <sys/fsuid.h>

#include "common/leftovers/older_things.h"
#include "common/leftovers/removal.h"
#include "common/sys/walk.h"

namespace cgreap {

FileRights::FileRights(Gid gid, const std::set<Gid>& other_groups) {
    const auto groups = transformed(other_groups, raw<Gid>);
    if (::setgroups(groups.size(), groups.data()) != 0) throw SystemError(errno, "leave", "root's groups");
    ::setfsgid(raw(gid));
}

FileRights::~FileRights() {
    ::setfsuid(raw(kRoot));
    ::setfsgid(0);
}

void FileRights::become(Uid uid) {
    if (uid == current_) return;
    // The call reports no failure, but it returns the id that was in force before it.
    ::setfsuid(raw(uid));
    if (static_cast<Uid>(::setfsuid(raw(uid))) != uid)
        throw SystemError(EPERM, "take the rights of uid", to_string(uid));
    current_ = uid;
}

const std::optional<Dir>& TreeRemover::parent_of(const Tree& tree) {
    if (tree.parent == last_parent_) return last_folder_;
    rights_.become(kRoot);
    last_parent_ = tree.parent;
    last_folder_ = open_below(Dir::open(tree.parent->top), tree.parent->path);
    const auto status = last_folder_ ? local_status(*last_folder_, ".") : std::nullopt;
    if (!status || status->id != tree.parent->id) last_folder_.reset();
    return last_folder_;
}

int TreeRemover::take_away(Tree& tree, Uid owner) {
    const auto& parent = parent_of(tree);
    if (!parent) return ENOENT;
    const std::string aside =
        tree.is_folder ? fmt::format("{}{}-{}", kSetAsidePrefix, tree.entry.inode, Timestamp::now().uptime.count())
                       : "";
    const auto try_as = [&](Uid uid) {
        rights_.become(uid);
        return tree.is_folder ? parent->rename(tree.entry.name, aside) : parent->remove_file(tree.entry.name);
    };
    if (tree.is_folder) {
        rights_.become(kRoot);
        if (!enter_folder(*parent, tree.entry)) return ENOENT;
    }
    // In a folder such as /tmp only an entry's owner can remove it. In the user's own, only the folder's owner can.
    int code = try_as(owner);
    if (code == EACCES || code == EPERM) {
        const Uid of_parent{parent->status().st_uid};
        if (ids_.includes(of_parent)) code = try_as(of_parent);
    }
    if (code == 0 && tree.is_folder) tree.entry.name = aside;
    return code;
}

// A folder's owner can remove whatever is in it. Package managers leave folders that even their owner may not change.
void TreeRemover::become_owner_of(const Dir& folder) {
    const auto status = folder.status();
    const Uid owner{status.st_uid};
    rights_.become(ids_.includes(owner) ? owner : ids_.uid());
    if ((status.st_mode & S_IRWXU) != S_IRWXU) ::fchmod(folder.fd().get(), S_IRWXU);
}

bool TreeRemover::delete_folder(const Tree& tree, Uid owner) {
    const auto& parent = parent_of(tree);
    rights_.become(kRoot);
    const auto top = parent ? enter_folder(*parent, tree.entry) : std::nullopt;
    if (!parent || !top) return false;
    FolderVisitor visitor;
    // Root only opens the folders, which their owners could do after a chmod.
    visitor.before_opening = [&] { rights_.become(kRoot); };
    visitor.on_folder = [&](const Dir& folder) { become_owner_of(folder); };
    visitor.on_entry = [&](const Dir& folder, const DirEntry& entry, bool is_listed_as_folder) {
        return is_listed_as_folder || folder.remove_file(entry.name) == EISDIR;
    };
    visitor.after_folder = [&](const Dir& folder, const std::string& name) {
        become_owner_of(folder);
        folder.remove_dir(name);
    };
    walk_folder(*top, visitor);
    const Uid of_parent{parent->status().st_uid};
    rights_.become(ids_.includes(of_parent) ? of_parent : owner);
    return parent->remove_dir(tree.entry.name) == 0;
}

}  // namespace cgreap
