// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/jobs/node.h"

namespace cgreap {

// Which of "stuck", "oom", "leftovers" and "failed" have become true of the job between two passes.
std::vector<std::string> notable_events(const Outcome& before, const Outcome& after);

// Queues those for OutcomeProgram, and has a process of its own run the program.
void notify_outcome_program(Node& node, const Outcome& before, const Outcome& after);

}  // namespace cgreap
