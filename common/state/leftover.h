// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/sys/entry.h"
#include "common/sys/lists.h"

namespace cgreap {

// What a job leaves outside its cgroup.

CGREAP_NAMED_ENUM(LeftoverKind, file, ipc, process, device_holder)

struct Leftover {
    LeftoverKind kind = LeftoverKind::file;
    std::string name;  // a path, "SysV segment 42" or a command
    Bytes size;
    std::optional<Pid> pid;
    // Tells it from a later one of the same name: a file's inode, a SysV object's user, or the milliseconds from boot
    // to a process's start.
    std::uint64_t identity = 0;

    std::optional<std::uint64_t> files;  // of a tree, whose folders count too

    CGREAP_FIELDS(kind, name, size, pid, identity, files)
};

struct LeftoverCounts {
    std::uint64_t files = 0;  // files and segments that stay, and hold the job's memory
    Bytes bytes;
    std::uint64_t strays = 0;  // processes that stay
    std::uint64_t removed_files = 0;
    std::uint64_t removed_ipc = 0;
    Bytes removed_size;  // of both
    std::uint64_t killed_strays = 0;
    std::uint64_t device_holders = 0;  // processes that began in the run and still hold its devices
    bool is_cleaned = false;           // all that goes with the job has gone, and what stays has yet to be named
    bool is_done = false;

    bool has_any() const { return files + strays + device_holders > 0; }
    bool has_changed_any() const { return removed_files + removed_ipc + killed_strays > 0; }

    void add_changes_of(const LeftoverCounts& other) {
        removed_files += other.removed_files;
        removed_ipc += other.removed_ipc;
        removed_size += other.removed_size;
        killed_strays += other.killed_strays;
    }

    CGREAP_FIELDS(files, bytes, strays, removed_files, removed_ipc, removed_size, killed_strays, device_holders,
                  is_cleaned, is_done)
};

// The counts are of all, and the items are the largest.
struct LeftoverList {
    LeftoverCounts counts;
    std::vector<Leftover> items;

    void add(const LeftoverList& removed) {
        counts.add_changes_of(removed.counts);
        append(items, removed.items);
    }

    // A list that cannot be read is empty.
    static std::optional<LeftoverList> from_lines(std::string_view text) {
        const auto counts = first_of_kind<LeftoverCounts>(text, "leftovers").value_or(LeftoverCounts{});
        return LeftoverList{counts, all_of_kind<Leftover>(text, "leftover")};
    }
};

inline std::string encode(const LeftoverList& list) {
    return to_entry("leftovers", list.counts).encode() + encode_all("leftover", list.items);
}

// How many removed things are named for each job. They are its largest.
inline constexpr std::size_t kMostNamedRemovals = 32;

// A tree, a mount or an IPC object that was removed, or a stray that was killed.
struct RemovedThing {
    std::string job;  // empty if several of its user's jobs may have made it
    Uid user{};
    LeftoverKind kind = LeftoverKind::file;
    std::string name;
    std::optional<Pid> pid;
    Uid owner{};  // the user, or one of the user's subordinate ids
    Bytes size;
    std::uint64_t files = 1;  // folders count too
    Time made;
    Time removed;
    std::uint64_t unnamed = 0;  // a job's last thing says how many more went

    CGREAP_FIELDS(job, user, kind, name, pid, owner, size, files, made, removed, unnamed)
};

}  // namespace cgreap
