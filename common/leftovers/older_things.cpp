// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/leftovers/older_things.h"

#include "common/leftovers/clean_dirs.h"
#include "common/leftovers/users_files.h"
#include "common/proc/sysv_ipc.h"
#include "common/sys/entry.h"

namespace cgreap {
namespace {

constexpr std::size_t kMostOlderThings = 50'000;
// The kernel dates files by a clock that lags. What came just before a search is in the list anyway.
constexpr Duration kLongestLag = 100ms;

std::string older_file(Uid uid) { return fmt::format("{}.older", uid); }

// Adds to the list whatever is neither in it yet nor the work of the user's waiting jobs.
class OlderSearch {
public:
    OlderSearch(const StateDir& state, Uid uid, OlderThings& older, std::vector<Period> listed,
                std::optional<Time> left)
        : state_(state), ids_(uid, ""), older_(older), listed_(std::move(listed)), left_(left) {
        for (const auto& thing : older.things) known_.emplace(thing.name, thing.id);
    }

    void run(Deadline deadline) {
        for (const auto& object : ipc_objects_of(ids_.uid())) {
            if (!is_in_periods(object.changed, listed_)) add({ipc_object_in_words(object)});
        }
        const MountPoints borders(read_mounts(own_pid()), older_.folders);
        FileSearch search{ids_, older_.gid, Time{}, [&] { return !deadline.passed(); }};
        const auto add_own = [&](const auto&... found) { return add_own_file(found...); };
        for (const auto& path : older_.folders) {
            search.on_replaceable = [&](const Dir& folder, const DirEntry& entry, const FileStatus& file) {
                if (folder.path() != path) add_file_of_other(folder, entry, file);
            };
            if (const auto top = Dir::find(path)) for_each_file_of_user(*top, borders, search, add_own);
        }
        if (deadline.passed()) throw Error("its user's older files could not be listed in time");
    }

private:
    // False if the list has it already.
    bool add(OlderThing thing) {
        if (!known_.emplace(thing.name, thing.id).second) return false;
        if (older_.things.size() >= kMostOlderThings)
            throw Error(fmt::format("its user has over {} older files in CleanDirs", kMostOlderThings));
        older_.things.push_back(std::move(thing));
        return true;
    }

    bool add_own_file(const Dir& folder, const DirEntry& entry, const FileStatus& file) {
        if (entry.name.starts_with(kSetAsidePrefix)) return false;
        const bool is_from_jobs = is_in_periods(file.changed, listed_) || was_changed_by_other(file, left_);
        // A folder that was moved or renamed has a new time, and the files in it have not.
        if (is_from_jobs && !added_folders_.contains(folder.path())) return true;

        const std::string path = folder.path_of(entry.name);
        const bool is_folder = S_ISDIR(file.mode);
        const bool has_data = S_ISREG(file.mode) && file.size > Bytes{} && folder.path() != kPosixQueues;
        const bool is_new = add({path, file.id, handle_of(folder, entry.name), is_folder, has_data, file.modified});
        if (is_new && is_folder) added_folders_.insert(path);
        return true;
    }

    // A job can give such a file's data a new owner. One of them is enough to keep all that is made in its folder.
    void add_file_of_other(const Dir& folder, const DirEntry& entry, const FileStatus& file) {
        if (S_ISDIR(file.mode) || folders_of_others_.contains(folder.path())) return;
        if (file.born.value_or(file.changed) >= start_of_stay(file.owner)) return;
        folders_of_others_.insert(folder.path());
        add({folder.path_of(entry.name)});
    }

    // From when on another user's files are those of jobs that run or wait.
    Time start_of_stay(Uid other) {
        const auto [known, is_new] = starts_of_stays_.try_emplace(other, Time::max());
        if (!is_new) return known->second;
        const UserStore store(state_, other);
        if (store.arrived_jobs().empty() && store.stay().periods.empty()) return known->second;
        const auto searches = read_older_things(state_, other).times;
        if (!searches.empty()) known->second = searches.front() - kLongestLag;
        return known->second;
    }

    const StateDir& state_;
    UserIds ids_;
    OlderThings& older_;
    std::vector<Period> listed_;
    std::optional<Time> left_;
    std::set<std::pair<std::string, FileId>> known_;
    std::set<std::string> added_folders_;
    std::set<std::string> folders_of_others_;
    std::map<Uid, Time> starts_of_stays_;
};

void list_older_things(const Node& node, const ArrivingJob& job, Deadline deadline) {
    const Stay stay = UserStore(node.state(), job.uid).stay();
    OlderThings older = stay.periods.empty() ? OlderThings{} : read_older_things(node.state(), job.uid);
    auto listed = listed_parts_of(joined(stay.periods), older.times);
    if (listed.empty()) {
        older = {job.gid, folders_to_clean(node.settings().clean_dirs, job.uid)};
        older.folders.emplace(kPosixQueues);
    }
    older.times.push_back(wall_clock());
    const std::optional<Time> left = listed.empty() ? std::nullopt : stay.left;
    OlderSearch(node.state(), job.uid, older, std::move(listed), left).run(deadline);

    std::string text = to_entry("list", older).encode();
    for (const auto& thing : older.things) text += to_entry("older", thing).encode();
    replace_file(node.state().create(), older_file(job.uid), text);
}

}  // namespace

OlderThings read_older_things(const StateDir& state, Uid uid) {
    OlderThings older;
    for (const auto& entry : Entry::decode(state.read(older_file(uid)).value_or(""))) {
        if (entry.kind() == "list") older = from_entry<OlderThings>(entry);
        if (entry.kind() == "older") older.things.push_back(from_entry<OlderThing>(entry));
    }
    return older;
}

std::vector<Period> listed_parts_of(std::span<const Period> periods, std::span<const Time> searches) {
    std::vector<Period> parts;
    for (const auto& period : periods) {
        const auto search = std::ranges::lower_bound(searches, period.start);
        if (search != searches.end() && *search <= period.end) parts.push_back({*search - kLongestLag, period.end});
    }
    return parts;
}

bool was_changed_by_other(const FileStatus& file, std::optional<Time> owner_left) {
    const bool others_may_write = (file.mode & (S_IWGRP | S_IWOTH)) != 0 && !S_ISLNK(file.mode);
    return others_may_write && owner_left && file.changed > *owner_left;
}

void note_arrival(Node& node, const ArrivingJob& job) {
    const Deadline deadline(kTimeToListOlderThings);
    const UserStore store(node.state(), job.uid);
    const auto turn = store.take_turn(deadline.left());
    if (!turn) throw Error("another search for its user's older files has stalled");

    // If that job is in truth over, this one's period has no search in it, and so its files stay.
    const auto is_under_way = [&](JobId other) {
        if (other == job.id) return false;
        return node.store().files_of(to_string(other)).any() || node.probe_sockets(other).listening != Presence::absent;
    };
    if (std::ranges::none_of(store.arrived_jobs(), is_under_way)) list_older_things(node, job, deadline);
    store.note_arrival(job.id);
}

}  // namespace cgreap
