// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/leftovers/trees.h"

#include <sys/stat.h>

#include "common/leftovers/rules.h"
#include "common/leftovers/users_files.h"
#include "common/proc/open_files.h"

namespace cgreap {
namespace {

class TreeFinder {
public:
    explicit TreeFinder(const TreeSearch& search) : search_(search), mounts_(read_mounts(own_pid())) {}

    void search_folder(const Dir& top) {
        // The times of POSIX queues, and on some filesystems all times, are whole seconds.
        const Time since = std::chrono::floor<std::chrono::seconds>(search_.periods.front().start);
        const auto visit = [&](const Dir& folder, const DirEntry& entry, const FileStatus& status) {
            const bool is_tree = is_top_of_tree(top, entry, status);
            if (is_tree) add_tree(top, folder, entry, status);
            return !is_tree;
        };
        if (!for_each_file_of_user(top, mounts_, {search_.ids, search_.gid, since, search_.keep_going}, visit))
            found_.is_complete = false;
    }

    FoundTrees take_result() { return std::move(found_); }

private:
    bool is_top_of_tree(const Dir& top, const DirEntry& entry, const FileStatus& status) const {
        if (top.path() == kPosixQueues) return was_queue_made_within(status, search_.periods);
        if (is_in_periods(time_of_making(status), search_.periods)) return true;
        if (!S_ISDIR(status.mode)) return false;
        if (search_.kept_folders.contains(entry.inode)) return true;
        return entry.name.starts_with(kSetAsidePrefix) || may_have_been_unpacked_within(status, search_.periods);
    }

    void add_tree(const Dir& top, const Dir& folder, const DirEntry& entry, const FileStatus& status) {
        if (!parent_ || parent_->path != folder.path()) {
            const auto of_folder = folder.status();
            parent_ = std::make_shared<const TreeParent>(
                TreeParent{top.path(), folder.path(), {of_folder.st_dev, of_folder.st_ino}});
        }
        Tree& tree = found_.trees.emplace_back();
        tree.parent = parent_;
        tree.entry = entry;
        tree.made = status.born.value_or(status.changed);
        tree.size = status.allocated;
        tree.owner = status.owner;
        tree.is_folder = S_ISDIR(status.mode);
        // A removal that was cut off has changed the times in its folder.
        const bool is_half_removed = tree.is_folder && entry.name.starts_with(kSetAsidePrefix);
        const bool is_in_time = is_half_removed || tree.is_posix_queue() || was_made_within(status, search_.periods);
        if (!is_in_time) tree.obstacle = Obstacle::made_outside_jobs;
        note_use(tree, folder, entry.name, status);
        if (tree.is_folder && is_in_time) look_inside(tree, folder, is_half_removed);
    }

    void note_use(Tree& tree, const Dir& folder, const std::string& name, const FileStatus& status) {
        // It is made at the first tree, so that a user who has left nothing costs no search of /proc.
        if (!in_use_) in_use_.emplace(search_.ignored_processes);
        const auto process = in_use_->user_of(status.id, folder, name);
        if (!process) return;
        tree.used_by = *process;
        add_obstacle(tree, Obstacle::in_use);
    }

    // An obstacle that lasts replaces one that goes away by itself.
    static void add_obstacle(Tree& tree, Obstacle obstacle) { tree.obstacle = std::max(tree.obstacle, obstacle); }

    void look_inside(Tree& tree, const Dir& parent, bool ignores_times) {
        FolderVisitor visitor{.keep_going = search_.keep_going};
        visitor.on_entry = [&](const Dir& folder, const DirEntry& entry, bool /*is_listed_as_folder*/) {
            const auto status = mounts_.status_of(folder, entry);
            if (!status) {
                add_obstacle(tree, mounts_.has(folder, entry.name) ? Obstacle::mount : Obstacle::changing);
                return false;
            }
            ++tree.files;
            tree.size += status->allocated;
            note_use(tree, folder, entry.name, *status);
            if (!search_.ids.includes(status->owner)) {
                add_obstacle(tree, Obstacle::other_owner);
                return false;
            }
            if (!ignores_times && !was_put_in_within(*status, search_.periods))
                add_obstacle(tree, Obstacle::made_outside_jobs);
            return S_ISDIR(status->mode);
        };
        const auto top = enter_folder(parent, tree.entry);
        if (!top || !walk_folder(*top, visitor)) add_obstacle(tree, Obstacle::changing);
    }

    const TreeSearch& search_;
    MountPoints mounts_;
    std::optional<FilesInUse> in_use_;
    std::shared_ptr<const TreeParent> parent_;
    FoundTrees found_;
};

}  // namespace

FoundTrees find_trees(const std::vector<std::string>& folders, const TreeSearch& search) {
    TreeFinder finder(search);
    for (const auto& path : folders) {
        if (const auto top = Dir::find(path)) finder.search_folder(*top);
    }
    return finder.take_result();
}

}  // namespace cgreap
