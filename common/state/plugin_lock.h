// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/state/state_dir.h"

namespace cgreap {

// Says that this slurmd has loaded the plugin, and so will call its epilog, for as long as the descriptor is open.
// The folder is a node's, or the one above it to say so for whichever node runs on this host.
Fd announce_plugin_in_slurmd(const Dir& dir);

bool slurmd_has_plugin(const StateDir& state);

}  // namespace cgreap
