// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <deque>
#include <variant>

#include "common/leftovers/dead_mounts.h"
#include "common/leftovers/presence.h"
#include "common/leftovers/users_files.h"
#include "common/proc/sysv_ipc.h"

namespace cgreap {

// What a user's jobs have left, and what keeps each thing from going. Removal, a dry run, why and check all read it.
// Nothing goes while the user has a job or a login on the node, whatever the inventory says.

// Of several, the last one counts.
enum class Obstacle : std::uint8_t {
    none,
    // These end by themselves.
    recent,
    shared,
    other_user,  // it is a part of a tree of several owners, one of whom is not done
    linked,      // it shares a file with a tree that waits, and removing it would change that file
    may_be_in_use,
    in_use,
    mount,
    job_folder,
    changing,
    // These last.
    other_owner,
    outside_jobs,
    vanished_file,
    unlisted,
    holds_older_file,
    older_name,
    workplace,
    no_setting,
};

constexpr bool lasts(Obstacle obstacle) { return obstacle >= Obstacle::other_owner; }

struct TreeParent {
    std::string top;  // the folder that was searched
    std::string path;
    FileId id;
};

// A topmost file or folder of the user's, with all that is in it. A POSIX queue is one too.
struct Tree {
    std::shared_ptr<const TreeParent> parent;
    DirEntry entry;
    bool is_folder = false;
};

struct Thing {
    std::variant<Tree, IpcObject, FuseMount> what;
    Uid owner{};
    Time made;
    // Without the older files in it. Folders count too.
    Bytes size;
    std::uint32_t files = 0;
    Time changed;  // the latest of its parts
    Obstacle obstacle = Obstacle::none;
    Pid used_by{};
    JobId shared_with{};
    bool involves_others = false;
    const std::string* vanished_file = nullptr;  // in the inventory

    std::string name() const;
    bool is_ipc() const;
    // Why it stays, in words that follow "because". Empty if it has no obstacle.
    std::string obstacle_in_words() const;
};

enum class Scope {
    made_by_jobs,
    // These two take older things too.
    by_hand,
    job_folder,
};

inline std::vector<Period> all_time() { return {{.end = Time::max()}}; }

// /dev/shm, /tmp and the like, where they are on this node's own filesystems.
std::set<std::string> usual_places_of_leftovers();

struct InventoryRequest {
    const Settings& settings;
    const Store& state;
    const UserIds& ids;
    const Neighbours& neighbours;
    std::vector<Period> periods;  // joined, and at least one
    Time left;                    // when the user left the node, or else now
    std::set<Pid> ignored_processes;
    // What is in these is named, and never goes. With them, so are IPC objects and mounts that no setting covers.
    std::set<std::string> other_folders;
    std::function<bool()> keep_going = [] { return true; };
    Scope scope = Scope::made_by_jobs;
    std::string job_folder;  // the one tree of that scope
    std::function<std::set<std::string>()> prologs_folders = [] { return std::set<std::string>{}; };  // for clean
    Time changed_before = Time::max();
    bool waits_for_user = true;  // a removal stops unless the user has left the node
};

struct Inventory {
    std::deque<Thing> things;
    std::map<std::string, std::string> vanished_files;
    Gid gid{};  // the group with whose rights they were found
    bool is_complete = true;
};

// It changes nothing, but it can block, so call it in a child.
Inventory take_inventory(const InventoryRequest& request);

}  // namespace cgreap
