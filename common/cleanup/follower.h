// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/cleanup/scheduler.h"

namespace cgreap {

// The follower finishes the jobs that a worker or a sweep had to leave. A node has one at most, and it exits when
// nothing waits.

// No request to it is lost: whoever has work for it makes follower.request first and then tests its claim, and the
// follower gives up its claim first and then looks for that file.

// Starts or wakes the follower, if a job, a drain, the backstop or something to remove is left for it.
void hand_over_to_follower(Node& node);

// What the follower needs from its process.
struct FollowerHooks {
    // Reads the settings anew, and throws if they are wrong for the moment.
    std::function<std::unique_ptr<Node>()> open_node;
    std::function<FollowerEvents(const std::set<Pid>& awaited, Duration longest)> sleep;
    std::function<void(const std::string& message)> log_error;
};

// Returns when nothing waits, or at once if the node has a follower already.
void follow(const Store& state, const FollowerHooks& hooks);

// Whether a job that has no slurmstepd may just be between two steps, so that it is not worth a request.
bool may_be_between_steps(const Job& job);

// Without PrologFlags=Contain, a job whose epilog never came can look just like an allocation between two steps.
// A healthy node must not keep asking the controller, so such a job is in doubt only after an hour without a step.
bool may_have_lost_epilog(const JobFiles& files);

// The search for such jobs may ask the controller, so it is made only now and then.
bool is_lost_epilog_search_due(const Node& node);

// True for one caller in each hour, which then asks about those jobs. Also drops state that is of no more use.
bool begin_lost_epilog_search(Node& node);

}  // namespace cgreap
