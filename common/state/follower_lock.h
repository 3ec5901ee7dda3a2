// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/state/state_dir.h"

namespace cgreap {

// How a node has one follower at most, and no request to it is lost: whoever has work for it leaves a request
// first and then tests the lock, and the follower gives up the lock first and then looks for a request.

inline constexpr const char* kFollowerRequest = "follower.request";

// Leaves a request, which wakes the follower.
void request_follower(const StateDir& state);

bool is_follower_running(const StateDir& state);

void remove_follower_request(const StateDir& state);
bool has_follower_request(const StateDir& state);

// Invalid if another follower is running.
Fd try_lock_follower(const StateDir& state);

}  // namespace cgreap
