// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/node/local_node.h"

namespace cgreap {

// Reclaims the memory that no job's directory reaches any more. Throws, or stops, unless the node has no live job.
Bytes reclaim_stranded(LocalNode& node);

}  // namespace cgreap
