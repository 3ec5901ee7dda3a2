// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/leftovers/inventory.h"

#include "common/leftovers/job_folders.h"
#include "common/leftovers/older_things.h"
#include "common/leftovers/strays.h"
#include "common/proc/open_files.h"
#include "common/settings/clean_dirs.h"
#include "common/sys/walk.h"

namespace cgreap {
namespace {

void add_obstacle(Thing& thing, Obstacle obstacle) { thing.obstacle = std::max(thing.obstacle, obstacle); }

std::set<std::string> folders_to_search(const InventoryRequest& request) {
    if (request.scope == Scope::job_folder) return {request.job_folder};
    auto folders = folders_to_clean(request.settings.clean_dirs, request.ids.uid());
    if (request.settings.clean_ipc) folders.emplace(kPosixQueues);
    return folders;
}

class Stocktaking {
public:
    Stocktaking(const InventoryRequest& request, OlderThings older)
        : request_(request),
          cleaned_(folders_to_search(request)),
          listed_folders_(request.scope == Scope::made_by_jobs ? older.folders : cleaned_),
          listed_periods_(listed_parts_of(request.periods, older.times)),
          older_(std::move(older.things)),
          inventory_{.gid = older.gid} {}

    Inventory run_in_job_folder() {
        borders_.emplace(read_mounts(own_pid()));
        add_mounts();
        const auto parent = Dir::find(std::string(dir_name(request_.job_folder)));
        const std::string name(base_name(request_.job_folder));
        if (!parent) return {};
        if (borders_->has(*parent, name)) {
            inventory_.is_complete = false;
            return std::move(inventory_);
        }
        const auto folder = local_status(*parent, name);
        if (folder && folder->owner == request_.ids.uid())
            add_tree(parent->path(), *parent, {name, folder->id.inode}, *folder, Obstacle::none);
        return std::move(inventory_);
    }

    Inventory run() {
        std::set<std::string> tops = request_.other_folders;
        tops.insert(cleaned_.begin(), cleaned_.end());
        // An older file counts as vanished unless it is found, even in a folder that is no longer cleaned.
        if (older_.has_any_data()) tops.insert(listed_folders_.begin(), listed_folders_.end());
        std::set<std::string> job_folders = needed_job_folders(request_.settings);
        std::set<std::string> passed_over = tops;
        passed_over.insert(job_folders.begin(), job_folders.end());
        borders_.emplace(read_mounts(own_pid()), passed_over);

        add_mounts();
        if (request_.settings.clean_ipc || names_all()) add_sysv_objects();
        for (const auto& top : tops) add_trees_of(top);
        note_vanished_files();
        note_links();
        if (request_.scope == Scope::by_hand) job_folders.merge(latest_job_folders());
        spare_job_folders(job_folders);
        return std::move(inventory_);
    }

private:
    // A thing while its parts are looked at.
    struct Candidate {
        Thing thing;
        bool is_from_jobs = false;
        bool ignores_times = false;
        bool is_private = false;
        Time changed;
        const Neighbour* writer = nullptr;
        std::vector<std::string> folders_of_others;
        std::vector<FileId> linked_files;
    };

    bool names_all() const { return !request_.other_folders.empty(); }

    Obstacle obstacle_of_place(const std::string& top) const {
        if (!cleaned_.contains(top)) return Obstacle::no_setting;
        return listed_periods_.empty() || !listed_folders_.contains(top) ? Obstacle::unlisted : Obstacle::none;
    }

    Obstacle obstacle_of_time(std::optional<Time> time) const {
        if (!time || is_in_periods(*time, listed_periods_)) return Obstacle::none;
        return is_in_periods(*time, request_.periods) ? Obstacle::unlisted : Obstacle::outside_jobs;
    }

    void note_writer(Candidate& candidate, const FileStatus& file, const std::function<bool()>& has_acl) const {
        if (candidate.is_private || lasts(candidate.thing.obstacle)) return;
        const Neighbour* const writer = request_.neighbours.first_writer_of(file, has_acl);
        if (writer != nullptr && (candidate.writer == nullptr || writer->since < candidate.writer->since))
            candidate.writer = writer;
    }

    void note_new_part(Candidate& candidate, const FileStatus& file) const {
        Thing& thing = candidate.thing;
        ++thing.files;
        thing.size += file.allocated;
        candidate.changed = std::max(candidate.changed, file.changed);
        if (!candidate.is_from_jobs && is_in_periods(file.made(), request_.periods)) {
            candidate.is_from_jobs = true;
            thing.made = file.made();
        }
        if (candidate.ignores_times) return;
        // A birth outside the jobs shows a file that was moved in from a folder which is not listed.
        add_obstacle(thing, obstacle_of_time(file.born));
        if (!was_changed_by_other(file, request_.left)) add_obstacle(thing, obstacle_of_time(file.changed));
    }

    void note_part(Candidate& candidate, const Dir& folder, const std::string& name, const FileStatus& file) {
        Thing& thing = candidate.thing;
        if (older_.recognise(folder, name, file)) {
            add_obstacle(thing, Obstacle::holds_older_file);
            // Without PrologFlags=Contain, sbcast can come before the list.
            if (!is_in_periods(file.made(), request_.periods)) return;
        }
        note_new_part(candidate, file);
        note_writer(candidate, file, [&] { return has_acl(folder, name); });
        if (lasts(thing.obstacle)) return;
        // A process that waits in open() for a pipe's other end has no descriptor of it yet.
        if (S_ISFIFO(file.mode) && has_process_to_spare()) add_obstacle(thing, Obstacle::may_be_in_use);
        if (!S_ISDIR(file.mode) && file.links > 1) candidate.linked_files.push_back(file.id);

        // It is made at the first need, so that a user who has left nothing costs no search of /proc.
        if (!in_use_) in_use_.emplace(request_.ignored_processes);
        if (const auto process = in_use_->user_of(file, folder, name)) {
            thing.used_by = *process;
            add_obstacle(thing, Obstacle::in_use);
        }
    }

    void add(Candidate& candidate) {
        Thing& thing = candidate.thing;
        thing.changed = candidate.changed;
        if (thing.changed >= request_.changed_before) add_obstacle(thing, Obstacle::recent);
        // A job that came after the user had left, and has not touched the thing, cannot have counted on it.
        if (candidate.writer != nullptr && candidate.writer->since <= std::max(request_.left, candidate.changed)) {
            thing.shared_with = candidate.writer->job;
            thing.involves_others = true;
            add_obstacle(thing, Obstacle::shared);
        }
        if (lasts(thing.obstacle) && !candidate.is_from_jobs) return;
        Thing& added = inventory_.things.emplace_back(std::move(thing));
        for (const FileId id : candidate.linked_files) links_.emplace_back(id, &added);
    }

    void add_mounts() {
        const auto is_cleaned = [&](std::string_view point) {
            return std::ranges::any_of(cleaned_, [&](const auto& top) { return is_within(point, top); });
        };
        const auto is_wanted = [&](const Mount& mount) {
            return request_.keep_going() && (names_all() || is_cleaned(mount.point));
        };
        for (const auto& mount : find_fuse_mounts(request_.ids.uid(), request_.periods, is_wanted)) {
            Thing thing{.what = mount, .owner = request_.ids.uid(), .made = mount.made};
            if (!mount.is_dead) add_obstacle(thing, Obstacle::mount);
            if (!is_cleaned(mount.point)) add_obstacle(thing, Obstacle::no_setting);
            inventory_.things.push_back(std::move(thing));
        }
    }

    // Nothing shows for certain who uses a semaphore, a queue, a pipe or a socket, and they take next to no room.
    bool has_process_to_spare() {
        if (request_.scope != Scope::by_hand) return false;
        if (!has_process_) has_process_ = find_login(request_.ids, request_.settings).has_value();
        return *has_process_;
    }

    void add_sysv_objects() {
        const Uid uid = request_.ids.uid();
        for (const auto& object : ipc_objects_of(uid)) {
            Candidate candidate{{.what = object, .owner = uid, .made = object.changed}};
            Thing& thing = candidate.thing;
            add_obstacle(thing, obstacle_of_place(kPosixQueues));
            if (older_.has_name(thing.name())) add_obstacle(thing, Obstacle::older_name);
            if (object.is_attached) add_obstacle(thing, Obstacle::in_use);
            if (object.kind != IpcKind::shm && has_process_to_spare()) add_obstacle(thing, Obstacle::may_be_in_use);
            const FileStatus status{.mode = object.mode,
                                    .owner = uid,
                                    .group = object.group,
                                    .allocated = object.resident,
                                    .changed = object.changed};
            note_new_part(candidate, status);
            note_writer(candidate, status, [] { return false; });
            add(candidate);
        }
    }

    void look_inside(Candidate& candidate, const Dir& parent, const DirEntry& top) {
        Thing& thing = candidate.thing;
        FolderVisitor visitor{.keep_going = request_.keep_going};
        visitor.on_entry = [&](const Dir& folder, const DirEntry& entry, bool /*is_listed_as_folder*/) {
            const auto file = borders_->status_of(folder, entry);
            if (!file) {
                add_obstacle(thing, borders_->has(folder, entry.name) ? Obstacle::mount : Obstacle::changing);
                return false;
            }
            if (request_.ids.includes(file->owner)) {
                note_part(candidate, folder, entry.name, *file);
                return S_ISDIR(file->mode);
            }
            const bool may_go = request_.neighbours.has_yet_to_leave(file->owner);
            thing.involves_others = true;
            add_obstacle(thing, may_go ? Obstacle::other_user : Obstacle::other_owner);
            if (S_ISDIR(file->mode)) candidate.folders_of_others.push_back(folder.path_of(entry.name));
            return false;
        };
        const auto folder = enter_folder(parent, top);
        if (folder && walk_folder(*folder, visitor)) return;
        add_obstacle(thing, Obstacle::changing);
        inventory_.is_complete = false;
    }

    // The obstacle that a file or folder has by its name alone.
    Obstacle obstacle_of_name(const std::string& top, const std::string& path, bool is_folder) const {
        const std::string below_top = path.substr(0, path.find('/', top.size() + 1));
        const bool is_file_in_top = !is_folder && below_top == path;
        if (older_.had_file_in(below_top) && !is_file_in_top) return Obstacle::workplace;
        return older_.has_name(path) ? Obstacle::older_name : Obstacle::none;
    }

    // Returns false for an older folder whose entries are trees of their own.
    bool add_tree(const std::string& top, const Dir& folder, const DirEntry& entry, const FileStatus& file,
                  Obstacle inherited) {
        const bool is_folder = S_ISDIR(file.mode);
        const Obstacle of_name = obstacle_of_name(top, folder.path_of(entry.name), is_folder);
        const bool held_no_file = of_name == Obstacle::older_name;
        const bool has_no_list = inherited == Obstacle::unlisted || inherited == Obstacle::no_setting;
        const bool is_old_by_time = has_no_list && !is_in_periods(file.made(), request_.periods);
        if (is_folder && (held_no_file || is_old_by_time)) return false;

        if (!parent_ || parent_->path != folder.path()) {
            parent_status_ = local_status(folder, ".").value_or(FileStatus{});
            parent_ = std::make_shared<const TreeParent>(TreeParent{top, folder.path(), parent_status_.id});
        }
        Candidate candidate{{.what = Tree{parent_, entry, is_folder}, .owner = file.owner, .made = file.made()}};
        add_obstacle(candidate.thing, std::max(inherited, of_name));
        if (S_ISSOCK(file.mode) && has_process_to_spare()) add_obstacle(candidate.thing, Obstacle::may_be_in_use);
        // A removal that was cut off has changed the times in its folder.
        candidate.ignores_times = is_folder && entry.name.starts_with(kSetAsidePrefix);
        // In another user's folder, this is a part of a tree of several owners.
        const bool is_in_others_tree =
            !is_system_account(parent_status_.owner) && !request_.ids.includes(parent_status_.owner);
        if (is_in_others_tree) {
            note_writer(candidate, parent_status_, [&] { return has_acl(folder, "."); });
            if (request_.neighbours.is_on_node(parent_status_.owner))
                add_obstacle(candidate.thing, Obstacle::other_user);
            candidate.thing.involves_others = true;
        }
        candidate.is_private = is_folder && (file.mode & (S_IXGRP | S_IXOTH)) == 0;

        note_part(candidate, folder, entry.name, file);
        if (is_folder) look_inside(candidate, folder, entry);
        // Each owner removes its own parts, the innermost first, so that none of them waits for another for ever.
        const Obstacle of_whole =
            candidate.thing.obstacle == Obstacle::other_user ? Obstacle::none : candidate.thing.obstacle;
        for (auto& path : candidate.folders_of_others) unsearched_.emplace_back(std::move(path), of_whole);
        add(candidate);
        return true;
    }

    void add_trees_of(const std::string& top) {
        const auto top_folder = Dir::find(top);
        if (!top_folder) return;
        const Time start = std::chrono::floor<std::chrono::seconds>(request_.periods.front().start) - 1s;
        const FileSearch search{request_.ids, inventory_.gid, older_.has_any_data() ? Time{} : start,
                                request_.keep_going};

        unsearched_ = {{top, obstacle_of_place(top)}};
        while (!unsearched_.empty()) {
            const auto folder = open_below(*top_folder, unsearched_.front().first);
            const Obstacle inherited = unsearched_.front().second;
            unsearched_.pop_front();
            const auto visit = [&](const Dir& parent, const DirEntry& entry, const FileStatus& file) {
                return !add_tree(top, parent, entry, file, inherited);
            };
            if (!folder || !for_each_file_of_user(*folder, *borders_, search, visit)) inventory_.is_complete = false;
        }
    }

    void note_vanished_files() {
        inventory_.vanished_files = older_.folders_with_vanished_data();
        const auto& vanished = inventory_.vanished_files;
        for (Thing& thing : inventory_.things) {
            const auto* const tree = std::get_if<Tree>(&thing.what);
            if (tree == nullptr || thing.is_ipc()) continue;
            auto found = vanished.find(tree->parent->path);
            if (found == vanished.end()) found = vanished.find("");
            if (found == vanished.end()) continue;
            thing.vanished_file = &found->second;
            // A search that has not seen all may only have missed that file.
            add_obstacle(thing, inventory_.is_complete ? Obstacle::vanished_file : Obstacle::changing);
        }
    }

    // A folder is stored before it is made, so each one that the search has met is known by now.
    std::set<std::string> latest_job_folders() const {
        std::set<std::string> folders = needed_job_folders(request_.settings);
        if (!inventory_.things.empty()) folders.merge(request_.prologs_folders());
        return folders;
    }

    void spare_job_folders(const std::set<std::string>& folders) {
        if (folders.empty()) return;
        std::erase_if(inventory_.things, [&](const Thing& thing) { return lies_in_any(thing.name(), folders); });
        for (Thing& thing : inventory_.things) {
            const std::string start = thing.name() + "/";
            const auto inside = folders.lower_bound(start);
            if (inside != folders.end() && inside->starts_with(start)) add_obstacle(thing, Obstacle::job_folder);
        }
    }

    void note_links() {
        std::set<FileId> waiting;
        for (const auto& [id, thing] : links_) {
            if (thing->obstacle != Obstacle::none && !lasts(thing->obstacle)) waiting.insert(id);
        }
        for (const auto& [id, thing] : links_) {
            if (waiting.contains(id) && thing->obstacle == Obstacle::none) thing->obstacle = Obstacle::linked;
        }
    }

    const InventoryRequest& request_;
    std::set<std::string> cleaned_;
    std::set<std::string> listed_folders_;
    std::vector<Period> listed_periods_;
    OlderData older_;
    Inventory inventory_;
    std::optional<MountPoints> borders_;
    std::optional<FilesInUse> in_use_;
    std::optional<bool> has_process_;
    std::vector<std::pair<FileId, Thing*>> links_;
    std::deque<std::pair<std::string, Obstacle>> unsearched_;  // each with the obstacle of the tree that it lies in
    std::shared_ptr<const TreeParent> parent_;                 // of the last tree
    FileStatus parent_status_;
};

}  // namespace

std::string Thing::name() const {
    if (const auto* const tree = std::get_if<Tree>(&what)) return tree->parent->path + "/" + tree->entry.name;
    if (const auto* const mount = std::get_if<FuseMount>(&what)) return mount->point;
    return ipc_object_in_words(std::get<IpcObject>(what));
}

bool Thing::is_ipc() const {
    const auto* const tree = std::get_if<Tree>(&what);
    return tree != nullptr ? tree->parent->top == kPosixQueues : std::holds_alternative<IpcObject>(what);
}

std::string Thing::obstacle_in_words() const {
    switch (obstacle) {
        case Obstacle::recent: return "it was changed too recently";
        case Obstacle::may_be_in_use: return "its user has a process here, and nothing shows whether that uses it";
        case Obstacle::shared: return fmt::format("job {} of another user may write to it", shared_with);
        case Obstacle::other_user: return "it is shared with another user, who has yet to leave the node";
        case Obstacle::linked: return "it shares a file with a tree that has to wait";
        case Obstacle::in_use:
            return used_by == Pid{} ? "a process uses it" : fmt::format("process {} uses it", used_by);
        case Obstacle::mount: return "something is mounted in it";
        case Obstacle::job_folder: return "it holds the folder of a job";
        case Obstacle::changing: return "the search could not see all that bears on it";
        case Obstacle::other_owner: return "it has files of another user in it";
        case Obstacle::outside_jobs: return "a part of it was made or written while its user had no job here";
        case Obstacle::vanished_file:
            return fmt::format("it may have the data of the older file {}, which has vanished or been replaced",
                               excerpt(*vanished_file, 200));
        case Obstacle::holds_older_file: return "it holds a file that its user had before the latest jobs";
        case Obstacle::older_name: return "its name was there before the first step of its user's latest jobs";
        case Obstacle::workplace: return "that folder had files in it before its user's latest jobs";
        case Obstacle::unlisted: return "there is no list of what its user had before that job";
        case Obstacle::no_setting: return is_ipc() ? "CleanIPC is off" : "CleanDirs does not cover that place";
        default: return "";
    }
}

std::set<std::string> usual_places_of_leftovers() {
    const auto mounts = read_mounts(own_pid());
    std::set<std::string> folders;
    for (const char* usual : {"/dev/shm", "/tmp", "/var/tmp", kPosixQueues}) {
        std::string folder = resolve_local_links(usual, mounts);
        if (reason_against_folder(folder, {}, mounts).empty()) folders.insert(std::move(folder));
    }
    for (const auto& mount : mounts) {
        if (mount.type == "hugetlbfs") folders.insert(mount.point);
    }
    return folders;
}

Inventory take_inventory(const InventoryRequest& request) {
    const Uid uid = request.ids.uid();
    // An empty list that is as old as time makes everything new.
    OlderThings older{.times = {Time{}}};
    if (request.scope == Scope::job_folder) return Stocktaking(request, older).run_in_job_folder();
    if (request.scope == Scope::made_by_jobs) older = request.state.load(kOlderThingsFile, uid).value_or(OlderThings{});
    if (older.folders.empty()) older.gid = find_account(to_string(uid)).value_or(Account{.gid = older.gid}).gid;
    return Stocktaking(request, std::move(older)).run();
}

}  // namespace cgreap
