// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/node/finding.h"
#include "common/node/node.h"
#include "common/outcome/outcome.h"
#include "common/settings/config.h"

namespace cgreap {

// What was made or started during the ended jobs that the node remembers and is still there, with the reason: files,
// IPC objects, dead mounts, processes and containers. With a job's outcome, only what is from that job's run.
// It is searched for now, so that no job's end has to. It changes nothing, and ends three seconds after `longest`.
std::vector<Finding> find_staying_things(const Config& config, const Outcome* only_job = nullptr,
                                         Duration longest = 5s);

// The ended jobs that have left something which is still there.
std::map<std::string, LeftoverCounts> jobs_with_leftovers(const Node& node);

}  // namespace cgreap
