// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/leftovers/removal.h"
#include "common/leftovers/strays.h"
#include "common/node/node.h"

namespace cgreap {

// Who made a file says nothing of who needs it. So files, IPC objects and mounts go only when their user has left the
// node, and until then the periods of that user's jobs are stored.

// Whether the user may have a job on the node besides this one. A job whose user is unknown counts.
bool has_other_job(Node& node, Uid uid, std::optional<JobId> job);

// What is done for a user who has no job on the node, as far as the node itself shows.
class UserCleanup {
public:
    // `ended_job` is the one that is being cleaned, if any. A dry run passes over the processes that it would kill.
    UserCleanup(Node& node, const UserIds& ids, std::optional<JobId> ended_job, std::set<Pid> would_be_killed = {});

    // Kills the strays that had to wait for the user's last job, which ended at that time. Returns them.
    std::vector<Stray> kill_strays(Timestamp last_end);

    // Removes what was made in the stored periods and in `unstored`, and drops the periods unless something waits.
    Removal remove_things(const std::optional<Period>& unstored = {});

private:
    bool has_unfinished_job(std::span<const Period> periods) const;
    Removal remove_and_drop_periods(const RemovalTask& task, RemovalRecord& record, std::size_t stored_periods,
                                    Deadline deadline);

    Node& node_;
    const UserIds& ids_;
    std::optional<JobId> ended_job_;
    bool dry_run_;
    std::set<Pid> would_be_killed_;
    UserWatch watch_;
    bool strays_wait_ = false;
    std::optional<Pid> awaited_by_strays_;
};

// The users who have no job here, and whose leftovers still wait.
std::vector<Uid> waiting_users(Node& node);

// Tries again for one of them, and logs what it has done. Throws if it could not tell what may go.
Removal clean_up_after_user(Node& node, Uid uid);

// Drops the lists of the jobs whose leftovers have all gone.
void forget_gone_leftovers(const Node& node);

// The processes that were proven to be a job's strays at its end, and were not killed then.
std::set<ProcessKey> strays_of_ended_jobs(const Node& node);

}  // namespace cgreap
