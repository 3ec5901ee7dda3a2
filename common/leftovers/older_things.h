// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/job/node.h"
#include "common/leftovers/user_store.h"

namespace cgreap {

// A file's times say nothing of its data, since `sed -i` and gzip give old data a new inode. So what a user has on the
// node is listed before the first of a row of jobs starts.

inline constexpr Duration kTimeToListOlderThings = 4s;
// A folder is renamed to this before it is emptied, so that it vanishes in one step.
inline constexpr std::string_view kSetAsidePrefix = ".cgreap-removed-";

struct OlderThing {
    std::string name;  // a path, or "SysV segment 42"
    // These three are only for the user's own files.
    dev_t device = 0;
    std::uint64_t inode = 0;
    std::string handle;
    bool is_folder = false;
    bool has_data = false;
    Time modified;  // a move to another filesystem keeps this, and nothing else

    FileId id() const { return {device, inode}; }

    CGREAP_FIELDS(name, device, inode, handle, is_folder, has_data, modified)
};

// UID.older. It stays until the user's next stay begins, so that `why` can give its reasons.
struct OlderThings {
    Gid gid{65534};
    std::set<std::string> folders;  // those that were searched
    std::vector<Time> times;        // of the first search, and of each that has added what came between two jobs
    std::vector<OlderThing> things;

    static std::optional<OlderThings> from_lines(std::string_view text);

    CGREAP_FIELDS(gid, folders, times)
};

inline std::string encode(const OlderThings& older) {
    return to_entry("list", older).encode() + encode_all("older", older.things);
}

// When the user's older things were searched for.
std::vector<Time> times_of_searches(const Store& state, Uid uid);

// The parts of joined periods that come after a search. Only what was done in them can be told from older data.
std::vector<Period> listed_parts_of(std::span<const Period> periods, std::span<const Time> searches);

// Whether a file's last change was another user's: others may write to it, and its owner had left the node.
bool was_changed_by_other(const FileStatus& file, std::optional<Time> owner_left);

struct ArrivingJob {
    JobId id{};
    Uid uid{};
    Gid gid{};
};

// Makes or extends the list, unless another job of the user's is under way. It can block, so call it in a child.
void note_arrival(Node& node, const ArrivingJob& job);

// Takes what an admin has removed off the list. An older file that had vanished would keep all the user's later ones.
void forget_older_things(const Store& state, Uid uid, const std::set<std::string>& removed);
// Follows the user's older things through one search, to tell which new files may have their data.
class OlderData {
public:
    explicit OlderData(std::vector<OlderThing> things);

    bool has_any_data() const;
    bool has_name(const std::string& name) const { return by_name_.contains(name); }
    // Whether the user had a file at or below this path.
    bool had_file_in(const std::string& path) const;
    // Takes note of a file that the search has found. Returns whether it is one of the older ones.
    bool recognise(const Dir& folder, const std::string& name, const FileStatus& file);

    // After the search: the folders in which new files may have the data of an older one that has vanished, each
    // with that file. Its data stays in its folder if a file of its name, or one such as NAME.gz, is there now,
    // and no copy of it lies elsewhere. Otherwise it may be anywhere, and the folder is "".
    std::map<std::string, std::string> folders_with_vanished_data() const;

private:
    std::multimap<std::string, OlderThing> by_name_;
    std::map<FileId, std::set<std::string>> handles_;
    std::set<std::pair<FileId, std::string>> found_;
    std::set<std::string> succeeded_;
    std::map<Time, bool> has_copy_;  // by the time at which an older file was modified
};

}  // namespace cgreap
