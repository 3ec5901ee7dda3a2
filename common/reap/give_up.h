// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/node/node.h"

namespace cgreap {

// For DryRun and for an uninstall, where nothing will clean a job any more. If the job is dead and only cgreap's own
// hold keeps its directory, this removes that directory as Slurm would have, and leaves the cache.
// Returns false if that has to be tried again.
bool give_up_held_job(Node& node, const Job& job);

// The same for each job that is over, with further tries for up to `retry_time`. A job that may be between two steps
// is passed over, unless the controller is to be asked about it.
void give_up_held_jobs(Node& node, bool asks_about_all = false, Duration retry_time = 0ms);

}  // namespace cgreap
