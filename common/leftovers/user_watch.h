// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <set>

#include "common/settings/config.h"
#include "common/state/state_dir.h"

namespace cgreap {

// Whether a user has a job on the node. It keeps no descriptor open, so a child process can go on using it.
class UserWatch {
public:
    // `ended_job` is the one that is being cleaned, which the controller may still list.
    UserWatch(const Config& config, Uid uid, std::optional<JobId> ended_job);

    // Only the controller knows an allocation without a step, so it is asked, once. False if it cannot say.
    bool has_no_job();

    // Whether a step that may be the user's has started since this object was made.
    bool has_started_step() const;
    bool has_started_step_of(JobId job) const;

private:
    using Sockets = std::set<std::pair<std::string, Time>>;

    Sockets list_sockets() const;
    std::set<JobId> jobs_with_new_steps() const;
    bool holds_node(const UsersJob& job) const;

    const Config& config_;
    Uid uid_;
    std::optional<JobId> ended_job_;
    StateDir state_;
    Sockets earlier_sockets_;
    std::optional<bool> has_no_job_;
};

}  // namespace cgreap
