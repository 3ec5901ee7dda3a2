// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/leftovers/older_things.h"

#include "common/leftovers/clean_dirs.h"
#include "common/leftovers/users_files.h"
#include "common/proc/sysv_ipc.h"
#include "common/sys/entry.h"

namespace cgreap {
namespace {

constexpr std::size_t kMostOlderThings = 50'000;

std::string older_file(Uid uid) { return fmt::format("{}.older", uid); }

// Adds what has come since that time. Whatever is earlier is in the list already, or is the work of waiting jobs.
void add_older_things(OlderThings& older, Uid uid, Time since, Deadline deadline) {
    for (const auto& object : ipc_objects_of(uid)) {
        if (object.changed > since) older.things.push_back({ipc_object_in_words(object)});
    }

    const auto add = [&](const Dir& folder, const DirEntry& entry, const FileStatus& file) {
        if (entry.name.starts_with(kSetAsidePrefix)) return false;
        if (since != Time{} && last_change_by_owner(file) <= since) return true;
        if (older.things.size() >= kMostOlderThings)
            throw Error(fmt::format("its user has over {} older files in CleanDirs", kMostOlderThings));
        const bool has_data = S_ISREG(file.mode) && file.size > Bytes{} && folder.path() != kPosixQueues;
        older.things.push_back(
            {folder.path_of(entry.name), file.id, handle_of(folder, entry.name), S_ISDIR(file.mode), has_data});
        return true;
    };
    const UserIds ids(uid, "");
    const MountPoints borders(read_mounts(own_pid()), older.folders);
    const FileSearch search{ids, older.gid, since, [&] { return !deadline.passed(); }};
    for (const auto& path : older.folders) {
        if (const auto top = Dir::find(path)) for_each_file_of_user(*top, borders, search, add);
    }
    if (deadline.passed()) throw Error("its user's older files could not be listed in time");
}

void list_older_things(const Node& node, const ArrivingJob& job, Deadline deadline) {
    const Stay stay = UserStore(node.state(), job.uid).stay();
    OlderThings older = stay.periods.empty() ? OlderThings{} : read_older_things(node.state(), job.uid);
    const auto listed = listed_parts_of(joined(stay.periods), older.times);
    if (listed.empty()) {
        older = {job.gid, folders_to_clean(node.settings().clean_dirs, job.uid)};
        older.folders.emplace(kPosixQueues);
    }
    older.times.push_back(wall_clock());
    add_older_things(older, job.uid, listed.empty() ? Time{} : listed.back().end, deadline);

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
    // The kernel dates files by a clock that lags. What came just before a search is in the list anyway.
    constexpr Duration kLongestLag = 1s;
    std::vector<Period> parts;
    for (const auto& period : periods) {
        const auto search = std::ranges::lower_bound(searches, period.start);
        if (search != searches.end() && *search <= period.end) parts.push_back({*search - kLongestLag, period.end});
    }
    return parts;
}

std::optional<Time> last_change_by_owner(const FileStatus& file) {
    // A folder holds no data of its own, and each file in it is judged by itself.
    if (S_ISDIR(file.mode) && (file.mode & (S_IWGRP | S_IWOTH)) != 0) return file.born;
    const bool is_anybodys = (file.mode & S_IWOTH) != 0 && !S_ISLNK(file.mode);
    return is_anybodys ? file.born.value_or(file.changed) : file.changed;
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
