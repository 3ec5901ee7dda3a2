// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/leftovers/older_things.h"

#include "common/leftovers/job_folders.h"
#include "common/leftovers/users_files.h"
#include "common/proc/sysv_ipc.h"
#include "common/settings/clean_dirs.h"

namespace cgreap {
namespace {

constexpr std::size_t kMostOlderThings = 50'000;
// The kernel dates files by a clock that lags. What came just before a search is in the list anyway.
constexpr Duration kLongestLag = 100ms;

// Adds to the list whatever is neither in it yet nor the work of the user's waiting jobs.
class OlderSearch {
public:
    OlderSearch(const Node& node, Uid uid, OlderThings& older, std::vector<Period> listed, std::optional<Time> left)
        : state_(node.state()),
          passed_over_(needed_job_folders(node.settings())),
          ids_(uid, ""),
          older_(older),
          listed_(std::move(listed)),
          left_(left) {
        for (const auto& thing : older.things) known_.emplace(thing.name, thing.id());
    }

    void run(Deadline deadline) {
        for (const auto& object : ipc_objects_of(ids_.uid())) {
            if (!is_in_periods(object.changed, listed_)) add({ipc_object_in_words(object)});
        }
        passed_over_.insert(older_.folders.begin(), older_.folders.end());
        const MountPoints borders(read_mounts(own_pid()), passed_over_);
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
        if (!known_.emplace(thing.name, thing.id()).second) return false;
        if (older_.things.size() >= kMostOlderThings)
            throw Error("its user has over {} older files in CleanDirs", kMostOlderThings);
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
        const bool is_new = add(
            {path, file.id.device, file.id.inode, handle_of(folder, entry.name), is_folder, has_data, file.modified});
        if (is_new && is_folder) added_folders_.insert(path);
        return true;
    }

    // A job can give such a file's data a new owner. One of them is enough to keep all that is made in its folder.
    void add_file_of_other(const Dir& folder, const DirEntry& entry, const FileStatus& file) {
        if (S_ISDIR(file.mode) || folders_of_others_.contains(folder.path())) return;
        if (file.made() >= start_of_stay(file.owner)) return;
        folders_of_others_.insert(folder.path());
        add({folder.path_of(entry.name)});
    }

    // From when on another user's files are those of jobs that run or wait.
    Time start_of_stay(Uid other) {
        const auto [known, is_new] = starts_of_stays_.try_emplace(other, Time::max());
        if (!is_new) return known->second;
        if (arrived_jobs(state_, other).empty() && stay_of(state_, other).periods.empty()) return known->second;
        const auto searches = times_of_searches(state_, other);
        if (!searches.empty()) known->second = searches.front() - kLongestLag;
        return known->second;
    }

    const Store& state_;
    std::set<std::string> passed_over_;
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
    const Stay stay = stay_of(node.state(), job.uid);
    OlderThings older;
    if (!stay.periods.empty()) older = node.state().load(kOlderThingsFile, job.uid).value_or(older);
    auto listed = listed_parts_of(joined(stay.periods), older.times);
    if (listed.empty()) {
        older = {job.gid, folders_to_clean(node.settings().clean_dirs, job.uid)};
        older.folders.emplace(kPosixQueues);
    }
    older.times.push_back(wall_clock());
    const std::optional<Time> left = listed.empty() ? std::nullopt : stay.left;
    OlderSearch(node, job.uid, older, std::move(listed), left).run(deadline);

    node.state().save(kOlderThingsFile, older, job.uid);
}

}  // namespace

std::optional<OlderThings> OlderThings::from_lines(std::string_view text) {
    auto older = first_of_kind<OlderThings>(split_once(text, '\n').first, "list");
    if (older) older->things = all_of_kind<OlderThing>(text, "older");
    return older;
}

std::vector<Time> times_of_searches(const Store& state, Uid uid) {
    const std::string text = state.text_of(kOlderThingsFile, uid);
    return OlderThings::from_lines(split_once(text, '\n').first).value_or(OlderThings{}).times;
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
    const auto turn = wait_for_turn(node.state(), kArrivalLock, deadline.left(), job.uid);
    if (!turn) throw Error("another search for its user's older files has stalled");

    // If that job is in truth over, this one's period has no search in it, and so its files stay.
    const auto is_under_way = [&](JobId other) {
        if (other == job.id) return false;
        return files_of(node.state(), other).any() || node.probe_sockets(other).listening != Presence::absent;
    };
    if (std::ranges::none_of(arrived_jobs(node.state(), job.uid), is_under_way)) list_older_things(node, job, deadline);
    node.state().stamp(kArrivalStamp, arrival_of(job.uid, job.id));
}

void forget_older_things(const Store& state, Uid uid, const std::set<std::string>& removed) {
    const auto turn = wait_for_turn(state, kArrivalLock, kTimeToListOlderThings, uid);
    auto older = state.load(kOlderThingsFile, uid);
    if (!turn || !older) return;
    std::erase_if(older->things, [&](const OlderThing& thing) { return lies_in_any(thing.name, removed); });
    state.save(kOlderThingsFile, *older, uid);
}

OlderData::OlderData(std::vector<OlderThing> things) {
    for (auto& thing : things) {
        handles_[thing.id()].insert(thing.handle);
        if (thing.has_data) has_copy_[thing.modified] = false;
        std::string name = thing.name;
        by_name_.emplace(std::move(name), std::move(thing));
    }
}

bool OlderData::has_any_data() const {
    return std::ranges::any_of(by_name_, [](const auto& named) { return named.second.has_data; });
}

bool OlderData::had_file_in(const std::string& path) const {
    for (auto at = by_name_.lower_bound(path); at != by_name_.end() && at->first.starts_with(path); ++at) {
        if (!at->second.is_folder && is_within(at->first, path)) return true;
    }
    return false;
}

bool OlderData::recognise(const Dir& folder, const std::string& name, const FileStatus& file) {
    const FileId id = file.id;
    if (by_name_.empty()) return false;
    if (const auto handles = handles_.find(id); handles != handles_.end()) {
        std::string handle = handle_of(folder, name);
        if (handles->second.contains(handle)) {
            found_.emplace(id, std::move(handle));
            return true;
        }
    }
    if (!S_ISREG(file.mode) || file.size == Bytes{}) return false;
    bool is_successor = false;
    for (std::string path = folder.path_of(name);; path.resize(path.rfind('.'))) {
        if (has_name(path)) {
            succeeded_.insert(path);
            is_successor = true;
        }
        if (!list_has("gz,bz2,xz,zst,lz4,zip,tar,tgz", path.substr(path.rfind('.') + 1))) break;
    }
    if (!is_successor && has_copy_.contains(file.modified)) has_copy_[file.modified] = true;
    return false;
}

std::map<std::string, std::string> OlderData::folders_with_vanished_data() const {
    std::map<std::string, std::string> folders;
    for (const auto& [path, thing] : by_name_) {
        if (!thing.has_data || found_.contains({thing.id(), thing.handle})) continue;
        const bool is_in_its_folder = succeeded_.contains(path) && !has_copy_.at(thing.modified);
        folders.emplace(is_in_its_folder ? dir_name(path) : "", path);
    }
    return folders;
}

}  // namespace cgreap
