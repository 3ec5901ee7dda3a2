// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/state/state_dir.h"

namespace cgreap {

// Roles that a process has for as long as it keeps a lock in StateDir, so that a crash leaves nothing stale.

// Says that this slurmd has loaded the plugin, and so will call its epilog.
// The folder is a node's, or the one above it to say so for whichever node runs on this host.
Fd announce_plugin_in_slurmd(const Dir& dir);
bool slurmd_has_plugin(const StateDir& state);

// Seat 0 is the keeper's, who finishes every waiting job. The others are for workers that must stay with their own.
inline constexpr int kWorkerSeats = 16;

// Invalid if it is taken. Children do not inherit a seat.
Fd take_seat(const StateDir& state, int seat);

// True for one caller in each interval.
bool is_due(const StateDir& state, const std::string& chore, Duration interval);

}  // namespace cgreap
