// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "common/job/pass.h"
#include "common/leftovers/older_things.h"
#include "common/leftovers/removal.h"
#include "common/state/job_folders.h"

namespace cgreap {

// JobDirs. These folders are one job's by construction, so they go with it, whatever else its user has running.

// Makes or takes over a starting job's folders, and logs those that it cannot have. It can block, so call it in a
// child.
void make_job_folders(Node& node, const ArrivingJob& job);

// The phase that removes them. One that is in use is left to the follower.
PhaseResult remove_folders_of_job(Pass& pass);

// A reboot has ended the runs that began before it.
std::map<JobId, JobFolders> stored_job_folders(const Config& config);
std::vector<JobId> jobs_with_waiting_folders(const Config& config);
// Removes the folders of the job's ended runs, and logs that.
Removal remove_waiting_folders(Node& node, JobId job);
// The same for all jobs. It also finds those that are over and have left neither an epilog's mark nor a cgroup.
LeftoverList sweep_job_folders(Node& node);

// The folders that running jobs have, under any slurmd of this host and by each of their paths. CleanDirs and clean
// pass over them.
std::set<std::string> folders_of_running_jobs(const Settings& settings);

// Whether the name is that of a folder of a job which has this node. The site's prolog can make such a folder long
// before the job's first step. Throws if the controller cannot say.
bool is_named_after_present_job(const Config& config, std::string_view name);

}  // namespace cgreap
