// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/state/locks.h"

namespace cgreap {

// A slurmd that has loaded the plugin, and so will call its epilog, keeps a claim on this file. The claim is shared,
// because two slurmd overlap during a reconfigure. In the folder above a node's it stands for any node of this host.
inline constexpr const char* kPluginClaim = "slurmd.lock";

inline bool slurmd_has_plugin(const StateDir& state) {
    return has_claim(state.find_if_usable(), kPluginClaim) || has_claim(state.find_parent_if_usable(), kPluginClaim);
}

}  // namespace cgreap
