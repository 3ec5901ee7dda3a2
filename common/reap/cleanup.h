// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/node/survey.h"
#include "common/pass/pass.h"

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

}  // namespace cgreap
