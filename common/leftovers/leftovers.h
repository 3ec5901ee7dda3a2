// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/job/finding.h"
#include "common/job/pass.h"
#include "common/leftovers/users_files.h"

namespace cgreap {

// Kills a dead job's strays and, after its user's last job, removes what that user's jobs have made.
PhaseResult handle_leftovers(Pass& pass);

// Finds the files that still hold the job's memory.
PhaseResult name_leftovers(Pass& pass);

// The user's files on every tmpfs, and SysV segments, that are charged to the cgroups, the largest first.
// It stops once it has found all the shared memory in `usage`.
// It looks from a child process, for five seconds at most.
LeftoverList find_shared_memory(const UserIds& ids, const std::set<CgroupId>& cgroups, const MemoryUsage& usage);

// What was made or started during the ended jobs that the node remembers and is still there, with the reason: files,
// IPC objects, dead mounts, processes and containers. With a job's outcome, only what is from that job's run.
// It is searched for now, so that no job's end has to. It changes nothing, and ends three seconds after `longest`.
std::vector<Finding> find_staying_things(Config config, const Outcome* only_job = nullptr, Duration longest = 5s);

}  // namespace cgreap
