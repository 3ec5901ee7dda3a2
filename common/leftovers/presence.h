// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/job/node.h"

namespace cgreap {

// Whether a job may run again or for the first time. Slurm shows a requeued job as COMPLETING until its epilog is over.
bool may_wait_to_run(const UsersJob& job, const SlurmConf& conf);

// Whether a user has a job on the node. It keeps no descriptor open, so a child process can go on using it.
class UserWatch {
public:
    // `ended_job` is the one that is being cleaned, which the controller may still list.
    UserWatch(const Config& config, Uid uid, std::optional<JobId> ended_job);

    // Only the controller knows an allocation without a step, and a job that waits for this node. It is asked once.
    // This says, in words that follow "because", which job is in the way or why that is unknown. Empty if none is.
    const std::string& job_in_the_way();
    // The same, and it logs a controller that cannot say.
    bool has_no_job();
    // Whether a step that may be the user's has started since this object was made.
    bool has_started_step() const;
    bool has_started_step_of(JobId job) const;

private:
    using Sockets = std::set<std::pair<std::string, Time>>;

    Sockets list_sockets() const;
    std::set<JobId> jobs_with_new_steps() const;
    bool holds_node(const UsersJob& job) const;
    std::string ask_for_job_in_the_way() const;

    const Config& config_;
    Uid uid_;
    std::optional<JobId> ended_job_;
    Store state_;
    Sockets earlier_sockets_;
    std::optional<std::string> job_in_the_way_;
    std::optional<std::string> unlogged_error_;
};

// Another user who has a job on the node.
struct Neighbour {
    Uid uid{};
    JobId job{};
    Time since;  // from when that user has had jobs here
};

// The others on the node, for whom one user's things may be meant. A child process can go on using it.
class Neighbours {
public:
    Neighbours(Node& node, Uid user);
    // Nobody, for what is one job's alone.
    explicit Neighbours(Store state) : state_(std::move(state)) {}

    // Of those who may change the file, the one who came first.
    const Neighbour* first_writer_of(const FileStatus& file, const std::function<bool()>& has_acl) const;
    // Whether that user's files may still go.
    bool has_yet_to_leave(Uid uid) const { return yet_to_leave_.contains(uid); }
    // Whether that user may still have a job, a login or a waiting job here.
    bool is_on_node(Uid uid) const;

private:
    Store state_;
    mutable std::map<Uid, bool> is_on_node_;
    std::vector<Neighbour> neighbours_;  // the first to come first
    std::set<Uid> yet_to_leave_;
};

}  // namespace cgreap
