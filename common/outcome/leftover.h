// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <vector>

#include "common/base/bytes.h"
#include "common/base/ids.h"
#include "common/base/names.h"

namespace cgreap {

// What a job leaves outside its cgroup.

enum class LeftoverKind { file, ipc, process, device_holder };
constexpr auto names(LeftoverKind /*unused*/) { return std::array{"file", "ipc", "process", "device_holder"}; }

struct Leftover {
    LeftoverKind kind = LeftoverKind::file;
    std::string name;  // a path, "SysV segment 42" or a command
    Bytes size;
    std::optional<Pid> pid;
    // Tells it from a later one of the same name: a file's inode, a SysV object's user, or the milliseconds from boot
    // to a process's start.
    std::uint64_t identity = 0;

    static void each_field(auto& leftover, auto visit) {
        visit("kind", leftover.kind);
        visit("name", leftover.name);
        visit("size", leftover.size);
        visit("pid", leftover.pid);
        visit("identity", leftover.identity);
    }
};

struct LeftoverCounts {
    std::uint64_t files = 0;  // files and segments that stay, and hold the job's memory
    Bytes bytes;
    std::uint64_t strays = 0;  // processes that stay
    std::uint64_t removed_files = 0;
    std::uint64_t removed_ipc = 0;
    std::uint64_t killed_strays = 0;
    std::uint64_t device_holders = 0;  // processes that began in the run and still hold its devices
    bool is_cleaned = false;           // all that goes with the job has gone, and what stays has yet to be named
    bool is_done = false;

    bool has_any() const { return files + strays + device_holders > 0; }
    bool has_changed_any() const { return removed_files + removed_ipc + killed_strays > 0; }

    void add_changes_of(const LeftoverCounts& other) {
        removed_files += other.removed_files;
        removed_ipc += other.removed_ipc;
        killed_strays += other.killed_strays;
    }

    static void each_field(auto& counts, auto visit) {
        visit("files", counts.files);
        visit("bytes", counts.bytes);
        visit("strays", counts.strays);
        visit("removed_files", counts.removed_files);
        visit("removed_ipc", counts.removed_ipc);
        visit("killed_strays", counts.killed_strays);
        visit("device_holders", counts.device_holders);
        visit("is_cleaned", counts.is_cleaned);
        visit("is_done", counts.is_done);
    }
};

// The counts are of all, and the items are the largest.
struct LeftoverList {
    LeftoverCounts counts;
    std::vector<Leftover> items;

    void add(const LeftoverList& removed) {
        counts.add_changes_of(removed.counts);
        items.insert(items.end(), removed.items.begin(), removed.items.end());
    }

    static void each_field(auto& list, auto visit) {
        visit("counts", list.counts);
        visit("items", list.items);
    }
};

}  // namespace cgreap
