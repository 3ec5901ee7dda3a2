// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/node/finding.h"
#include "common/node/node.h"

namespace cgreap {

// A finding of the kind "drained", which says for which job, and whether it is safe to resume the node.
// Nothing for a node that is in service. Asks the controller, and throws if it does not answer.
std::optional<Finding> explain_drain(Node& node);

}  // namespace cgreap
