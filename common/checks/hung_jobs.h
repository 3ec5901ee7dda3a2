// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/node/finding.h"
#include "common/node/local_node.h"

namespace cgreap {

// Jobs that Slurm still has, and that get no further. No epilog has told cgreap of them, and nothing is signalled.

// Whether a job whose task outlives SIGKILL has done so for longer than Slurm's own timeout.
bool is_overdue_completing(const UsersJob& job, const SlurmConf& conf, Time now);

// From 25.11 on, a cancelled job with a blocked task can stay COMPLETING for good. The controller is asked only about
// a job that has such a task.
std::vector<Finding> find_jobs_that_cannot_complete(LocalNode& node);

// Prologs and epilogs that have run for longer than Slurm gives a killed task.
std::vector<Finding> find_overdue_scripts(const SlurmConf& conf);

}  // namespace cgreap
