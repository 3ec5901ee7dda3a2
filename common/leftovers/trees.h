// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <deque>
#include <memory>
#include <span>

#include "common/leftovers/user_ids.h"
#include "common/leftovers/user_store.h"
#include "common/proc/sysv_ipc.h"
#include "common/sys/file_status.h"

namespace cgreap {

// A folder is renamed to this before it is emptied, so that it vanishes in one step.
inline constexpr std::string_view kSetAsidePrefix = ".cgreap-removed-";

// Why a tree stays whole.
enum class Obstacle : std::uint8_t { none, in_use, mount, changing, other_owner, made_outside_jobs };

// Whether the obstacle can go away by itself.
constexpr bool is_passing(Obstacle obstacle) {
    return obstacle == Obstacle::in_use || obstacle == Obstacle::mount || obstacle == Obstacle::changing;
}

// A folder that was there before the user's jobs, or is not the user's.
struct TreeParent {
    std::string top;  // the folder that was searched
    std::string path;
    FileId id;
};

// A topmost file or folder that was made during the user's jobs, with all that is in it.
struct Tree {
    std::shared_ptr<const TreeParent> parent;
    DirEntry entry;
    Time made;
    Bytes size;
    std::uint32_t files = 1;  // folders count too
    Uid owner{};
    Pid used_by{};
    Obstacle obstacle = Obstacle::none;
    bool is_folder = false;

    std::string path() const { return parent->path + "/" + entry.name; }
    bool is_posix_queue() const { return parent->top == kPosixQueues; }
};

struct TreeSearch {
    const UserIds& ids;
    std::span<const Period> periods;  // in order, and at least one
    std::optional<Gid> gid;
    std::set<Pid> ignored_processes;
    std::set<std::uint64_t> kept_folders;  // by inode: those that an earlier removal had to leave whole
    std::function<bool()> keep_going = [] { return true; };
};

struct FoundTrees {
    std::deque<Tree> trees;
    bool is_complete = true;
};

// The folders have no links in their paths. It changes nothing, but it can block, so call it in a child.
FoundTrees find_trees(const std::vector<std::string>& folders, const TreeSearch& search);

}  // namespace cgreap
