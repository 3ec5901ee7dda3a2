// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/leftovers/by_hand.h"

#include <sys/stat.h>

#include "common/job/log_lines.h"
#include "common/leftovers/job_folders.h"
#include "common/leftovers/older_things.h"
#include "common/leftovers/removal.h"
#include "common/leftovers/user_cleanup.h"
#include "common/settings/clean_dirs.h"
#include "common/settings/spared_users.h"
#include "common/sys/name_service.h"
#include "common/sys/walk.h"

namespace cgreap {
namespace {

constexpr Duration kLongestWaitForEpilogsRemoval = 30s;

// Why none of the user's things may go. Empty if they may.
std::string reason_against_user(Node& node, const CleanResult& owner, const CleanRequest& request, UserWatch& watch) {
    if (is_spared(owner.uid, owner.user, node.config()))
        return "its user is a system account, SlurmUser or in SpareUsers";
    if (request.user || !request.changed_before) return "";
    if (owner.is_on_node) return "its user is on this node";
    // It may be a subordinate id of somebody who is.
    if (!find_account(to_string(owner.uid))) return "its owner has no account, so only --user removes it";
    return watch.job_in_the_way();
}

LeftoverList remove_and_log(Node& node, const InventoryRequest& request, UserWatch& watch, const std::string& user) {
    const Uid uid = request.ids.uid();
    const Makers makers(node.state(), stay_of(node.state(), uid).periods);
    if (node.settings().dry_run) return remove_things_of_user(request, watch, makers, [](const auto&) {}).removed;

    const auto turn = wait_for_turn(node.state(), kRemovalLock, kLongestWaitForEpilogsRemoval, uid);
    if (!turn) throw Error("another removal of the files of {} is still at work", escape(user));
    const auto log_and_store = [&](const RemovalRecord& record) {
        record.log(node.log(), user);
        node.try_to_store([&] { record.store(node.state()); });
    };
    LeftoverList removed = remove_things_of_user(request, watch, makers, log_and_store).removed;
    if (removed.items.empty()) return removed;
    node.log().info(late_removal_line(user, removed.counts) + " by=clean");
    const auto names = transformed(removed.items, &Leftover::name);
    node.try_to_store([&] { forget_older_things(node.state(), uid, {names.begin(), names.end()}); });
    return removed;
}

}  // namespace

std::set<Uid> owners_of_things(const Settings& settings) {
    std::set<std::string> tops = usual_places_of_leftovers();
    tops.merge(folders_to_clean(settings.clean_dirs, kRoot));
    const MountPoints borders(read_mounts(own_pid()), tops);
    std::set<Uid> owners = owners_of_ipc_objects();
    const auto note_owner = [&](const Dir& folder, const DirEntry& entry, bool /*is_listed_as_folder*/) {
        const auto file = borders.status_of(folder, entry);
        if (file) owners.insert(file->owner);
        // An admin's folder may have one for each user in it, and a folder that all may write to may have anybody's
        // files.
        return file && S_ISDIR(file->mode) && (is_system_account(file->owner) || (file->mode & S_IWOTH) != 0);
    };
    for (const auto& path : tops) {
        if (const auto top = Dir::find(path)) walk_folder(*top, {note_owner});
    }
    std::erase_if(owners, is_system_account);
    return owners;
}

CleanResult clean_by_hand(Node& node, Uid uid, const CleanRequest& request) {
    CleanResult result{uid, user_name(uid)};
    const UserIds ids(uid, result.user);
    UserWatch watch(node.config(), uid, std::nullopt);
    result.is_on_node = has_other_job(node, uid, std::nullopt) || find_login(ids, node.settings());
    const std::string reason_for_all = reason_against_user(node, result, request, watch);

    const Neighbours neighbours(node, uid);
    InventoryRequest things{node.settings(), node.state(), ids, neighbours, all_time(), wall_clock()};
    things.scope = Scope::by_hand;
    things.changed_before = request.changed_before.value_or(Time::max());
    things.waits_for_user = request.changed_before && !request.user;
    const bool removes = request.removes() && reason_for_all.empty();
    if (removes) {
        things.prologs_folders = [&] { return folders_from_prolog(node.config(), uid); };
        result.removed = remove_and_log(node, things, watch, result.user);
    }

    things.other_folders = usual_places_of_leftovers();
    for (const Thing& thing : take_inventory(things).things) {
        std::string reason = reason_for_all.empty() ? thing.obstacle_in_words() : reason_for_all;
        const bool would_have_gone = removes && reason.empty();
        if (would_have_gone && node.settings().dry_run) continue;
        if (would_have_gone) reason = "it or its user has come meanwhile, or its user has no right to remove it";
        result.kept.push_back({as_leftover(thing), thing.changed, reason});
    }
    std::ranges::stable_sort(result.kept, std::greater{}, [](const KeptThing& kept) { return kept.thing.size; });
    return result;
}

}  // namespace cgreap
