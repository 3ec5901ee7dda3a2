// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/settings/config.h"

namespace cgreap {

// The plugin and the epilog are told the node's name, and leave this file in that name's folder of StateDir.
inline constexpr const char* kNamedBySlurmdStamp = "named-by-slurmd.stamp";

struct FoundName {
    std::string name;
    std::string source;
    bool is_guess = false;
};

// For a command that was given no name.
FoundName find_node_name(const Config& config);

// Whether this host may be the node that the settings name. With a wrong name, a drain or resume would hit another
// node.
bool is_own_node_name(const Config& config);

}  // namespace cgreap
