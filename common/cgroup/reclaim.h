// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/cgroup/memory.h"
#include "common/proc/meminfo.h"

namespace cgreap {

// Dirty pages and pages under writeback. Linux 5.2 to 5.12 can show some in a cgroup for ever,
// so no more are counted than the whole node has. The sums are compared, because the job's figures and the node's
// are read at different moments, and a dirty page can go under writeback in between.
inline Bytes unflushed(const MemoryUsage& usage, const NodeMemory& node) {
    return std::min(usage.dirty + usage.writeback, node.dirty + node.writeback);
}

// For a reclaim that cannot be told to leave shared memory alone. On v1 a removed step keeps its swappiness.
inline bool reclaim_would_swap(const MemoryUsage& usage, const NodeMemory& node) {
    return node.swap > Bytes{} && usage.shared + usage.anonymous > kNegligible;
}

// These writes can block in the kernel for as long as storage is stalled. Make them in a child process.
// The kernel reclaims on the CPU of the writer, so several writers at once are faster than one.

using KeepGoing = std::function<bool()>;

// Frees the page cache in chunks, asking before each. Swaps nothing out.
void reclaim_v2(const Dir& cgroup, const KeepGoing& keep_going, unsigned writers = 1);

// One write, which only a signal cuts short. It waits for writeback, and swaps if it can.
void force_empty_v1(const Dir& cgroup, unsigned writers = 1);

}  // namespace cgreap
