// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/job/node.h"

namespace cgreap {

// All that the node knows of one job.
struct JobReport {
    std::optional<Verdict> verdict;  // nothing once its cgroup is gone
    bool reaping_began = false;      // otherwise `outcome` has no result, only the record and the counters
    Outcome outcome;
    std::vector<StuckTask> stuck_now;
    LeftoverList leftovers;
    std::string leftover_advice;
    bool is_overdue = false;  // it has waited for longer than is usual
    std::vector<RemovedThing> removed;
    std::vector<Outcome> earlier_runs;  // on this node, before the job was requeued
};

// By id, SLUID or array task. Asks the controller if only it can tell whether the job is over.
std::optional<JobReport> report_on_job(Node& node, const std::string& name);

// The jobs that are over and not yet reaped, and the live ones with a stuck slurmstepd or a task that outlives SIGKILL.
std::vector<JobReport> report_on_troubled_jobs(Node& node);

// The tasks of the whole machine that are in uninterruptible sleep. Reads no cgroup and no configuration.
std::vector<StuckTask> blocked_tasks();

}  // namespace cgreap
