// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/job/pass.h"
#include "common/job/survey.h"

namespace cgreap {

// The one loop that cleans jobs. The epilog's worker, a sweep and the follower differ only in what they give it.

// Where a job's last pass ended.
struct CleanupResult {
    Progress progress;
    Stop stop;
};

using OnResult = std::function<void(const CleanupResult&)>;

// Makes a pass over each job, and then for up to `retry_time` returns to those that wait for something brief.
// Calls `on_result` once for each job.
void clean_jobs(Node& node, std::vector<Job> jobs, Duration retry_time, const PassOptions& options,
                const OnResult& on_result);

// The jobs of a survey that are over, or whose cleanup has begun and may have to be closed.
std::vector<Job> jobs_to_clean(Survey survey);

// Long enough to see whether a task survives SIGKILL.
inline Duration time_to_see_stuck(const Settings& settings) { return settings.timeout + 2s; }

// The work of an epilog's detached process: it marks its job as ended, cleans it for a bounded time, releases Slurm
// on the way, and leaves whatever is unfinished to the follower.
void clean_ended_job(Node& node, JobId id, EndedMark mark, Handover& handover);

// How long Slurm waits for a job's tasks to be gone. With Drain it also waits until the node has been drained.
Duration longest_wait_for_worker(const Config& config);

// For DryRun and for an uninstall, where nothing will clean a job any more. If the job is dead and only cgreap's own
// hold keeps its directory, this removes that directory as Slurm would have, and leaves the cache.
// Returns false if that has to be tried again.
bool give_up_held_job(Node& node, const Job& job);

// The same for each job that is over, with further tries for up to `retry_time`. A job that may be between two steps
// is passed over, unless the controller is to be asked about it.
void give_up_held_jobs(Node& node, bool asks_about_all = false, Duration retry_time = 0ms);

}  // namespace cgreap
