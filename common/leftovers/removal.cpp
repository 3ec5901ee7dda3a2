// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/leftovers/removal.h"

#include <algorithm>
#include <cerrno>

#include "common/cgroup/hold.h"
#include "common/leftovers/clean_dirs.h"
#include "common/leftovers/dead_mounts.h"
#include "common/leftovers/rules.h"
#include "common/leftovers/strays.h"
#include "common/leftovers/tree_removal.h"

namespace cgreap {
namespace {

constexpr Gid kNoGroup{65534};
constexpr std::size_t kMostNamedInDryRun = 10'000;
constexpr Duration kBetweenLooksForUser = 10ms;

class UsersRemoval {
public:
    UsersRemoval(const RemovalTask& task, const Settings& settings, UserWatch& watch, RemovalRecord& record)
        : task_(task),
          settings_(settings),
          watch_(watch),
          record_(record),
          folders_(folders_to_clean(settings.clean_dirs, task.ids.uid())) {}

    Removal run(const std::function<void()>& on_all_gone) {
        remove_dead_mounts();
        if (settings_.clean_ipc) folders_.emplace_back(kPosixQueues);
        const Gid gid = task_.periods.back().gid.value_or(kNoGroup);
        std::deque<Tree> trees = trees_that_may_go(gid);
        TreeRemover& remover = remover_.emplace(task_.ids, gid);
        const auto set_aside = take_trees_away(trees, remover);
        remover.pause();
        if (settings_.clean_ipc) remove_sysv_objects();
        on_all_gone();
        // No job can find these any more, so a new one is no reason to stop.
        for (const Tree* tree : set_aside) {
            if (!remover.delete_folder(*tree)) result_.something_waits = true;
        }
        remover_.reset();
        // What looked like a part from outside the user's jobs may be the work of a job that has begun meanwhile.
        if (watch_.has_started_step()) result_.something_waits = true;
        return result_;
    }

private:
    // The controller is asked at the first thing that could go, so that a user who leaves nothing costs no request.
    bool has_user_left() {
        if (has_user_come_) return false;
        if (!next_look_.passed()) return true;
        if (remover_) remover_->pause();
        has_user_come_ =
            !watch_.has_no_job() || watch_.has_started_step() || find_login(task_.ids, task_.would_be_killed);
        next_look_ = Deadline(kBetweenLooksForUser);
        if (has_user_come_) result_.something_waits = true;
        return !has_user_come_;
    }

    void note_removal(RemovedThing thing, const std::function<std::string()>& name) {
        auto& items = result_.removed.items;
        if (!task_.dry_run) return record_.add(std::move(thing), name);
        if (items.size() < kMostNamedInDryRun) items.push_back({thing.kind, name()});
    }

    void remove_dead_mounts() {
        const auto is_in_folders = [&](const Mount& mount) {
            return std::ranges::any_of(folders_, [&](const auto& folder) { return is_within(mount.point, folder); });
        };
        for (const auto& fuse : find_fuse_mounts(task_.ids.uid(), task_.periods, is_in_folders)) {
            if (!fuse.is_dead) {
                result_.something_waits = true;
                continue;
            }
            if (!has_user_left()) return;
            if (!task_.dry_run && !unmount(fuse.mount)) {
                result_.something_waits = true;
                continue;
            }
            note_removal({.owner = task_.ids.uid(), .files = 0, .made = fuse.made}, [&] { return fuse.mount.point; });
        }
    }

    std::deque<Tree> trees_that_may_go(Gid gid) {
        FoundTrees found =
            find_trees(folders_, {task_.ids, task_.periods, gid, task_.would_be_killed, task_.kept_folders});
        if (!found.is_complete) result_.something_waits = true;
        std::erase_if(found.trees, [&](const Tree& tree) {
            if (is_passing(tree.obstacle)) result_.something_waits = true;
            if (tree.obstacle == Obstacle::in_use) result_.awaited = tree.used_by;
            const bool stays = tree.obstacle != Obstacle::none && !is_passing(tree.obstacle);
            if (stays && tree.is_folder) result_.kept_folders.insert(tree.entry.inode);
            return tree.obstacle != Obstacle::none;
        });
        // A marker is made after the data that it stands for. So a job that starts meanwhile may find the data without
        // the marker, but never the marker alone.
        std::ranges::sort(found.trees, std::greater{},
                          [](const Tree& tree) { return std::pair(tree.made, tree.entry.inode); });
        return std::move(found.trees);
    }

    // Returns the folders, which are only renamed aside.
    std::vector<const Tree*> take_trees_away(std::deque<Tree>& trees, TreeRemover& remover) {
        std::vector<const Tree*> set_aside;
        for (Tree& tree : trees) {
            if (!has_user_left()) break;
            // take_away renames a folder, and the log needs the name that the user knows.
            const std::string name = tree.entry.name;
            const int code = task_.dry_run ? 0 : remover.take_away(tree);
            if (code == ENOENT || code == EACCES || code == EPERM) continue;
            if (code != 0) {
                result_.something_waits = true;
                break;
            }
            const LeftoverKind kind = tree.is_posix_queue() ? LeftoverKind::ipc : LeftoverKind::file;
            note_removal({.kind = kind, .owner = tree.owner, .size = tree.size, .files = tree.files, .made = tree.made},
                         [&] { return tree.parent->path + "/" + name; });
            LeftoverCounts& counts = result_.removed.counts;
            (tree.is_posix_queue() ? counts.removed_ipc : counts.removed_files) += tree.files;
            if (!task_.dry_run && tree.is_folder) set_aside.push_back(&tree);
        }
        return set_aside;
    }

    void remove_sysv_objects() {
        for (const auto& object : ipc_objects_of(task_.ids.uid())) {
            if (!was_made_within(object, task_.periods)) continue;
            if (object.is_attached) result_.something_waits = true;
            if (object.is_attached || !has_user_left()) continue;
            if (!task_.dry_run && !remove_ipc_object(object)) continue;
            ++result_.removed.counts.removed_ipc;
            note_removal(
                {.kind = LeftoverKind::ipc, .owner = task_.ids.uid(), .size = object.resident, .made = object.changed},
                [&] { return ipc_object_in_words(object); });
        }
    }

    const RemovalTask& task_;
    const Settings& settings_;
    UserWatch& watch_;
    RemovalRecord& record_;
    std::vector<std::string> folders_;
    std::optional<TreeRemover> remover_;
    Deadline next_look_{0ms};
    bool has_user_come_ = false;
    Removal result_;
};

}  // namespace

Removal remove_things_of_user(const RemovalTask& task, const Settings& settings, UserWatch& watch,
                              RemovalRecord& record, const std::function<void()>& on_all_gone) {
    return UsersRemoval(task, settings, watch, record).run(on_all_gone);
}

}  // namespace cgreap
