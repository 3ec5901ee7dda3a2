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

// A phase. Without PrologFlags=Contain, the site's prolog can make them on a node where the job never has a step.
PhaseResult take_over_folders_without_step(Pass& pass);

// The phase that removes them. One that is in use is left to the follower.
PhaseResult remove_folders_of_job(Pass& pass);

// A reboot has ended the runs that began before it.
std::map<JobId, JobFolders> stored_job_folders(const Config& config);
std::vector<JobId> jobs_with_waiting_folders(const Config& config);
// Removes the folders of the job's ended runs, and logs that.
Removal remove_waiting_folders(Node& node, JobId job);
// The same for all jobs. It also finds those that are over and have left neither an epilog's mark nor a cgroup.
LeftoverList sweep_job_folders(Node& node);

// The folders that running jobs or the site's scripts may still need, under any slurmd of this host and by each of
// their paths. CleanDirs and clean pass over them.
std::set<std::string> needed_job_folders(const Settings& settings);

// The site's prolog can make a job's folders long before its first step, and until then only the controller knows the
// job. These are such folders of one user, by each of their paths. Throws if the controller cannot say.
std::set<std::string> folders_from_prolog(const Config& config, Uid uid);

}  // namespace cgreap
