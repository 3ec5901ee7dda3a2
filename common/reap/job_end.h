// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/settings/config.h"
#include "common/state/record.h"
#include "common/sys/handover.h"

namespace cgreap {

// What slurmd tells an epilog.
struct JobEnd {
    JobId job{};
    EndedMark mark;
    bool from_plugin = false;
};

// The detached worker of an epilog: marks the job as ended, reaps it, releases Slurm on the way, and then
// tends the node. Its troubles go to the log and nowhere else.
void work_on_job_end(const JobEnd& end, const Invocation& invocation, Foreground& foreground);

}  // namespace cgreap
