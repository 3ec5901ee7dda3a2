// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <set>

#include "common/node/node.h"

namespace cgreap {

// What the node itself shows that speaks against giving it new jobs.
struct NodeTrouble {
    std::set<DrainKind> kinds;
    std::vector<Outcome> stuck_jobs;
    // Why Slurm's own drain cannot be lifted yet, as in "job 7 is stuck". Empty for a node that was seen to be clean.
    std::string obstacle;

    void add_stuck_job(const Outcome& outcome);
};

// Only what Drain can name. It leaves the obstacle of a node that is merely not clean empty.
NodeTrouble find_reasons_to_drain(Node& node);
// That, and whatever else keeps the node from being clean. It reads the status of every process.
NodeTrouble find_all_trouble(Node& node);

}  // namespace cgreap
