// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/job/finding.h"
#include "common/job/node.h"

namespace cgreap {

// What the node alone shows of a job that has a cgroup.
struct JobFacts {
    std::string job;
    Verdict verdict = Verdict::unknown;
    bool populated = false;
    bool only_held = false;  // nothing is left but what cgreap holds on purpose
    bool lacks_record = false;
    bool stuck = false;
    bool has_follower = false;
    std::optional<Duration> since_epilog;
    std::optional<Outcome> outcome;  // of a cleanup that has begun
    bool wait_is_overdue = false;
};

// A finding of the kind "stuck", "leak" or "unrecorded", or nothing for a job that is as it should be.
std::optional<Finding> judge_job_health(const JobFacts& facts, const Settings& settings);

// Jobs that Slurm still has, and that get no further. No epilog has told cgreap of them, and nothing is signalled.

// Whether a job whose task outlives SIGKILL has done so for longer than Slurm's own timeout.
bool is_overdue_completing(const UsersJob& job, const SlurmConf& conf, Time now);

// From 25.11 on, a cancelled job with a blocked task can stay COMPLETING for good. The controller is asked only about
// a job that has such a task.
std::vector<Finding> find_jobs_that_cannot_complete(Node& node);

// Prologs and epilogs that have run for longer than Slurm gives a killed task.
std::vector<Finding> find_overdue_scripts(Node& node);

// The hierarchies, of those given by their controllers, in which a process is not inside the job, with where it is.
std::vector<Membership> places_outside(const Job& job, std::span<const std::string> hierarchies,
                                       const std::vector<Membership>& memberships);

// Users can move their own processes to their slice, as with `systemd-run --user --scope`. That must not drain a node.
Severity severity_of_escape(std::span<const Membership> places);

// Processes of running jobs that are outside their cgroups. Reads /proc, and so can block.
std::vector<Finding> find_escapes(Node& node);

// What is known of a process outside every job, and of one GRES device that it has open.
struct HolderFacts {
    bool is_system_account = false;
    bool has_listed_name = false;  // DeviceDaemons has its command, which anyone can take
    bool was_left_by_job = false;  // it began during a job that had the device, and that job has ended
    bool user_has_job = false;
    bool user_has_device = false;
    bool another_user_has_device = false;
    bool user_may_have_device = false;  // it is unknown which devices one of that user's jobs has
};

Severity judge_device_holder(const HolderFacts& facts);

// Processes outside every job that have a GRES device open. Reads /proc, and so can block.
std::vector<Finding> find_device_holders(Node& node);

}  // namespace cgreap
