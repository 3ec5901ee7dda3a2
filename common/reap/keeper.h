// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/reap/node.h"

namespace cgreap {

// What a worker does once Slurm is released and its own job has had its turn. It takes up the jobs whose worker
// is gone. While any job waits, one worker stays as the node's keeper and the others leave theirs to it.
void tend_node(Node& node, const Invocation& invocation, Recollection& recollection, bool own_job_waits);

}  // namespace cgreap
