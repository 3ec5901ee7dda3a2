// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/jobs/node.h"

namespace cgreap {

// The follower finishes the jobs that a worker or a sweep had to leave. A node has one at most, and it exits when
// nothing waits.

// Starts or wakes the follower, if a job or a drain is left for it.
void hand_over_to_follower(Node& node);

// What has happened while the follower slept.
struct FollowerEvents {
    std::set<Pid> exited;
    bool jobs_changed = false;
    bool settings_changed = false;
};

// What the follower needs from its process.
struct FollowerHooks {
    // Reads the settings anew. Nothing if they are wrong for the moment.
    std::function<std::unique_ptr<Node>()> open_node;
    std::function<FollowerEvents(const std::set<Pid>& awaited, Duration longest)> sleep;
};

// Returns when nothing waits, or at once if the node has a follower already.
void follow(const StateDir& state, const FollowerHooks& hooks);

}  // namespace cgreap
