// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/base/clock.h"
#include "common/outcome/leftover.h"

namespace cgreap {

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

    static void each_field(auto& thing, auto visit) {
        visit("job", thing.job);
        visit("user", thing.user);
        visit("kind", thing.kind);
        visit("name", thing.name);
        visit("pid", thing.pid);
        visit("owner", thing.owner);
        visit("size", thing.size);
        visit("files", thing.files);
        visit("made", thing.made);
        visit("removed", thing.removed);
        visit("unnamed", thing.unnamed);
    }
};

}  // namespace cgreap
