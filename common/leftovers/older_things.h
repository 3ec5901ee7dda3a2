// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/leftovers/user_store.h"
#include "common/node/node.h"
#include "common/sys/file_status.h"

namespace cgreap {

// A file's times say nothing of its data, since `sed -i` and gzip give old data a new inode. So what a user has on the
// node is listed before the first of a row of jobs starts.

inline constexpr Duration kTimeToListOlderThings = 4s;
// A folder is renamed to this before it is emptied, so that it vanishes in one step.
inline constexpr std::string_view kSetAsidePrefix = ".cgreap-removed-";

struct OlderThing {
    std::string name;  // a path, or "SysV segment 42"
    FileId id;         // only of the user's own files
    std::string handle;
    bool is_folder = false;
    bool has_data = false;
    Time modified;  // a move to another filesystem keeps this, and nothing else

    static void each_field(auto& thing, auto visit) {
        visit("name", thing.name);
        visit("device", thing.id.device);
        visit("inode", thing.id.inode);
        visit("handle", thing.handle);
        visit("is_folder", thing.is_folder);
        visit("has_data", thing.has_data);
        visit("modified", thing.modified);
    }
};

// UID.older. It stays until the user's next stay begins, so that `why` can give its reasons.
struct OlderThings {
    Gid gid{65534};
    std::set<std::string> folders;  // those that were searched
    std::vector<Time> times;        // of the first search, and of each that has added what came between two jobs
    std::vector<OlderThing> things;

    static void each_field(auto& older, auto visit) {
        visit("gid", older.gid);
        visit("folders", older.folders);
        visit("times", older.times);
    }
};

OlderThings read_older_things(const StateDir& state, Uid uid);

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

}  // namespace cgreap
