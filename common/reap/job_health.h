// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/node/finding.h"
#include "common/node/verdict.h"
#include "common/outcome/outcome.h"
#include "common/settings/settings.h"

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

}  // namespace cgreap
