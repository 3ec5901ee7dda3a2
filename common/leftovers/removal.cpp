// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/leftovers/removal.h"

namespace cgreap {
namespace {

constexpr std::size_t kMostNamedInDryRun = 10'000;
constexpr Duration kBetweenLooksForUser = 10ms;

class UsersRemoval {
public:
    UsersRemoval(const InventoryRequest& request, UserWatch& watch, const Makers& makers)
        : request_(request), watch_(watch), makers_(makers), record_(request.ids.uid()) {}

    Removal run(const std::function<void(const RemovalRecord&)>& on_all_gone) {
        Inventory inventory = take_inventory(request_);
        // What a mount has covered shows only when that is gone.
        if (remove_mounts(inventory)) inventory = take_inventory(request_);
        if (!inventory.is_complete) result_.something_waits = true;

        // A marker is made after the data that it stands for. So a job that starts meanwhile may find the data without
        // the marker, but never the marker alone.
        std::ranges::sort(inventory.things, std::greater{}, [](const Thing& thing) {
            const auto* const tree = std::get_if<Tree>(&thing.what);
            return std::pair(thing.made, tree != nullptr ? tree->entry.inode : 0);
        });
        TreeRemover& remover = remover_.emplace(request_.ids, inventory.gid);
        for (const Thing& thing : inventory.things) {
            if (!std::holds_alternative<FuseMount>(thing.what) && may_go(thing)) remove(thing, remover);
        }
        remover.pause();
        on_all_gone(record_);

        // No job can find these any more, so a new one is no reason to stop.
        for (const auto& [tree, owner] : set_aside_) {
            if (!remover.delete_folder(tree, owner)) result_.something_waits = true;
        }
        remover_.reset();
        // What looked like a part from outside the user's jobs may be the work of a job that has begun meanwhile.
        if (watch_.has_started_step()) result_.something_waits = true;
        return result_;
    }

private:
    // The controller is asked at the first thing that could go, so that a user who leaves nothing costs no request.
    bool has_user_left() {
        if (must_stop_) return false;
        if (!request_.waits_for_user || !next_look_.passed()) return true;
        if (remover_) remover_->pause();
        must_stop_ = !watch_.has_no_job() || watch_.has_started_step() ||
                     find_login(request_.ids, request_.settings, request_.ignored_processes);
        next_look_ = Deadline(kBetweenLooksForUser);
        if (must_stop_) result_.something_waits = true;
        return !must_stop_;
    }

    bool may_go(const Thing& thing) {
        if (thing.obstacle == Obstacle::none) return has_user_left();
        if (!lasts(thing.obstacle)) result_.something_waits = true;
        if (thing.obstacle == Obstacle::in_use && thing.used_by != Pid{}) result_.awaited = thing.used_by;
        if (!lasts(thing.obstacle) && thing.shared_with != JobId{}) result_.awaited_job = thing.shared_with;
        if (!lasts(thing.obstacle) && thing.involves_others && has_user_left()) result_.waits_for_others = true;
        return false;
    }

    void note_removal(const Thing& thing) {
        add_removed(result_.removed.counts, thing);
        if (!request_.settings.dry_run) record_.add(thing, makers_.job_of(thing));
        auto& items = result_.removed.items;
        const bool is_named = request_.settings.dry_run && items.size() < kMostNamedInDryRun;
        if (is_named || request_.scope == Scope::by_hand) items.push_back(as_leftover(thing));
    }

    // Returns whether any has gone.
    bool remove_mounts(const Inventory& inventory) {
        bool has_any_gone = false;
        for (const Thing& thing : inventory.things) {
            const auto* const mount = std::get_if<FuseMount>(&thing.what);
            if (mount == nullptr || !may_go(thing)) continue;
            const bool has_gone = !request_.settings.dry_run && unmount(*mount);
            if (has_gone || request_.settings.dry_run) note_removal(thing);
            if (has_gone) has_any_gone = true;
            if (!has_gone) result_.something_waits = true;
        }
        return has_any_gone;
    }

    void remove(const Thing& thing, TreeRemover& remover) {
        if (request_.settings.dry_run) return note_removal(thing);
        if (const auto* const object = std::get_if<IpcObject>(&thing.what)) {
            if (remove_ipc_object(*object)) note_removal(thing);
            return;
        }

        Tree tree = std::get<Tree>(thing.what);
        const int code = remover.take_away(tree, thing.owner);
        if (code == 0) note_removal(thing);
        if (code == 0 && tree.is_folder) set_aside_.emplace_back(std::move(tree), thing.owner);
        const bool is_settled = code == 0 || code == ENOENT || code == EACCES || code == EPERM;
        if (is_settled) return;
        // The things that were made before it stay too, because it may be their marker.
        must_stop_ = true;
        result_.something_waits = true;
    }

    const InventoryRequest& request_;
    UserWatch& watch_;
    const Makers& makers_;
    RemovalRecord record_;
    std::optional<TreeRemover> remover_;
    std::vector<std::pair<Tree, Uid>> set_aside_;
    Deadline next_look_{0ms};
    bool must_stop_ = false;
    Removal result_;
};

}  // namespace

Removal remove_things_of_user(const InventoryRequest& request, UserWatch& watch, const Makers& makers,
                              const std::function<void(const RemovalRecord&)>& on_all_gone) {
    return UsersRemoval(request, watch, makers).run(on_all_gone);
}

Leftover as_leftover(const Thing& thing) {
    Leftover leftover{thing.is_ipc() ? LeftoverKind::ipc : LeftoverKind::file, thing.name(), thing.size};
    leftover.files = thing.files;
    return leftover;
}

void add_removed(LeftoverCounts& counts, const Thing& thing) {
    (thing.is_ipc() ? counts.removed_ipc : counts.removed_files) += thing.files;
    counts.removed_size += thing.size;
}

}  // namespace cgreap
