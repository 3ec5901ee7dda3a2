// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/node/node.h"

namespace cgreap {

// Queues the events between two passes for OutcomeProgram, and has a process of its own run the program.
void notify_outcome_program(Node& node, const Outcome& before, const Outcome& after);

}  // namespace cgreap
