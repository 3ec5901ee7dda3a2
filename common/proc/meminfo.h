// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/sys/clock.h"
#include "common/sys/values.h"

namespace cgreap {

struct NodeMemory {
    Bytes dirty;
    Bytes writeback;
    Bytes swap;
    // Each CPU keeps a batch of its changes to a cgroup's memory.stat. Newer kernels add them within two seconds,
    // and older ones may never do so.
    bool cgroup_stats_catch_up = true;
    // How long a page can stay dirty before the kernel begins to write it by itself. Zero if it never does.
    Duration time_to_flush = 35s;
};

NodeMemory parse_meminfo(std::string_view text);
// Leaves out `cgroup_stats_catch_up`, which is slow to find out.
NodeMemory read_node_memory();

// Whether the kernel has the function that adds those batches. Its version does not tell, since EL8 and EL9 have it.
bool kernel_flushes_cgroup_stats();

}  // namespace cgreap
