// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/node/node.h"
#include "common/sys/handover.h"

namespace cgreap {

// The work of an epilog's detached process: it marks its job as ended, cleans it for a bounded time, releases Slurm
// on the way, and leaves whatever is unfinished to the follower.
void clean_ended_job(Node& node, JobId id, EndedMark mark, Foreground& foreground);

// How long Slurm waits for a job's tasks to be gone. With Drain it also waits until the node has been drained.
Duration longest_wait_for_worker(const Config& config);

}  // namespace cgreap
