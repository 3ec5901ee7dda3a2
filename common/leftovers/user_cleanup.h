// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/leftovers/removal.h"

namespace cgreap {

// Who made a file says nothing of who needs it. So files, IPC objects and mounts go only when their user has left the
// node, and until then the periods of that user's jobs are stored.

// Whether the user may have a job on the node besides this one. A job whose user is unknown counts.
bool has_other_job(Node& node, Uid uid, std::optional<JobId> job);

// The job that is being cleaned, where the cleanup after its user is a part of that.
struct EndedJob {
    std::optional<JobId> id;
    Period period;
    std::set<Pid> would_be_killed;  // by a dry run
    // Stores which shared memory is the job's, so that each removed file can be logged with its job.
    std::function<void()> store_proofs = [] {};
};

// Kills the strays that had to wait for the user's last job, removes what the user's jobs have made, and logs that.
// Throws if it could not tell what may go.
Removal clean_up_after_user(Node& node, Uid uid, const std::optional<EndedJob>& ended_job = {});

// Logs and stores the strays that were killed, or names those that a dry run would kill. `job` is the one that is
// being cleaned, if any.
void note_kills(Node& node, const Period& job, Uid uid, const Makers& makers, std::span<const Stray> strays,
                LeftoverList& list);

// The users who have no job here, and whose leftovers still wait.
std::vector<Uid> waiting_users(Node& node);

}  // namespace cgreap
