// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/node/node.h"

namespace cgreap {

// The follower finishes the jobs that a worker or a sweep had to leave. A node has one at most, and it exits when
// nothing waits.

// No request to it is lost: whoever has work for it makes this file first and then tests its claim, and the follower
// gives up its claim first and then looks for the file.
inline constexpr const char* kFollowerRequest = "follower.request";

inline Claims follower_claim(const StateDir& state) { return {state, "follower.lock"}; }

// Starts or wakes the follower, if a job, a drain, the backstop or the leftovers of a user are left for it.
void hand_over_to_follower(Node& node);

// What has happened while the follower slept.
struct FollowerEvents {
    std::set<Pid> exited;
    bool jobs_changed = false;
    bool settings_changed = false;
};

// What the follower needs from its process.
struct FollowerHooks {
    // Reads the settings anew, and throws if they are wrong for the moment.
    std::function<std::unique_ptr<Node>()> open_node;
    std::function<FollowerEvents(const std::set<Pid>& awaited, Duration longest)> sleep;
    std::function<void(const std::string& message)> log_error;
};

// Returns when nothing waits, or at once if the node has a follower already.
void follow(const StateDir& state, const FollowerHooks& hooks);

}  // namespace cgreap
