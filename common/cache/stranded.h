// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/node/local_node.h"

namespace cgreap {

// Reclaims the memory that no job's directory reaches any more. Throws, or stops, unless the node has no live job.
Bytes reclaim_stranded(LocalNode& node);

// The backstop does that by itself, once a cache has been passed over and the node has had no job for KeepWarm.
bool is_backstop_wanted(Node& node);

// Returns when to call it again, if it has to wait. The end of a job or of a kept cache is another time to call it.
std::optional<Timestamp> run_backstop(Node& node);

}  // namespace cgreap
