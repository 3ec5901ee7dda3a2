// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/record/record.h"

namespace cgreap {

// What a slurmstepd knows of an OOM kill in its step, when the last task has exited.
struct StepOom {
    Oom killer = Oom::unknown;
    std::uint64_t kills = 0;
    Uid uid{};
    std::string step_cgroup;  // as in /proc/PID/cgroup
    // The job's limit, or the step's if that is lower.
    std::optional<Bytes> limit;
    std::string limited_step;  // empty for the job
};

}  // namespace cgreap
