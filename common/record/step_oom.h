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
    // The job's directory and limit, or the step's if that has the lower limit.
    std::string limited_dir;
    std::optional<Bytes> limit;
    std::string limited_step;  // empty for the job
    Bytes shared;              // the shared memory that is charged there

    // These two are not passed on to the companion.
    std::string top_of_hierarchy;
    // What the job can still be charged. Nothing if a child of this process could do the job no harm.
    std::optional<Bytes> room_in_job;

    static void each_field(auto& oom, auto visit) {
        visit("killer", oom.killer);
        visit("kills", oom.kills);
        visit("uid", oom.uid);
        visit("step_cgroup", oom.step_cgroup);
        visit("limited_dir", oom.limited_dir);
        visit("limit", oom.limit);
        visit("limited_step", oom.limited_step);
        visit("shared", oom.shared);
    }
};

}  // namespace cgreap
