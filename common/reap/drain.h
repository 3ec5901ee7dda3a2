// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/reap/node_trouble.h"

namespace cgreap {

// Drain and Resume: they keep the node's state and comment at the controller in step with what the node shows.

// Whether the controller has to be asked. On a healthy node that is so once after each boot.
bool needs_node_state_update(Node& node);

// Asks the controller if that is needed, and then drains, resumes and comments as the settings say.
// `stuck_jobs` are those that the caller has seen, which a StateDir that cannot be written does not show.
// Returns whether the node is settled, so that nothing is left to take back later.
bool update_node_state(Node& node, std::span<const Outcome> stuck_jobs = {});

}  // namespace cgreap
