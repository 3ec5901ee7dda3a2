// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/proc/cgroup_path.h"
#include "common/sys/dir.h"

namespace cgreap {

// Whoever reclaims in a job's directory keeps an flock on it. An rmdir behind a stalled reclaim would
// block every cgroup operation on the node, so nobody removes the directory or its hold without that lock.
inline bool try_lock_job_dir(const Dir& job_dir) { return try_lock(job_dir.fd()); }

inline bool has_hold(const Dir& job_dir) { return job_dir.has(kHoldName); }

// Returns 0 or errno. It fails on a node that has run out of memory cgroup ids.
int place_hold(const Dir& job_dir);

// False if a reclaim may be in flight there, or something is inside the hold.
bool lift_hold(const Dir& job_dir);

// Renames a v1 memory directory, so that a new run of the job makes its own, with its own limits and counters.
// Returns the new name.
std::string set_aside(const Dir& user_dir, const std::string& job_dir);

// rmdir. False if the cgroup has tasks or children.
bool remove_cgroup(const Dir& parent, const std::string& name, std::size_t& removed);

// Undoes what a v2 reclaim that was killed halfway may have left in a directory that a new run inherits.
void lift_reclaim_limits_v2(const Dir& cgroup);

}  // namespace cgreap
