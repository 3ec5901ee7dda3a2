// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/cgroup/counters.h"

namespace cgreap {

// The kernel's own memory that no reclaim frees, such as stacks and page tables, can come to this much.
inline constexpr Bytes kUsuallyUnexplained = mib(4);

// What is charged to a cgroup and to all below it, removed cgroups included.
struct MemoryUsage {
    Bytes total;
    Bytes cache;   // file pages, which reclaim can free
    Bytes mapped;  // the part of them that living processes map
    Bytes dirty;
    Bytes writeback;
    Bytes shared;     // tmpfs and SysV pages, which it cannot free
    Bytes anonymous;  // process memory
    Bytes swapped;
    Bytes slab;          // reclaimable kernel objects
    Bytes per_cpu;       // mostly the counters of child cgroups, which come to a MiB each on a large node
    Bytes most_prepaid;  // how much of the total the kernel may have charged in advance
    Bytes page_size = kib(4);

    MemoryUsage& operator+=(const MemoryUsage& other);

    // The part of the total that is neither cache nor the kernel's objects.
    Bytes without_cache_and_kernel() const { return total - cache - slab - per_cpu; }

    Bytes few_pages() const { return batch_of_pages(page_size); }

    // Nearly every job has a little, since its slurmstepd writes cgreap's record to a tmpfs.
    Bytes notable_shared() const { return shared > few_pages() ? shared : Bytes{}; }
};

// The total is always up to date, but memory.stat can be two seconds behind. So a part of the total that the
// statistics do not explain may be shared memory too.
bool may_have_shared_memory(const MemoryUsage& usage);

// How much of a total is put down to the batches that the CPUs have prepaid. It can hide as much shared memory,
// so on a large node it is less than the kernel could have prepaid, and at most a hundredth of a job's allocation.
Bytes allowance_for_prepaid(Bytes page_size, unsigned cpus, std::optional<Bytes> allocated = std::nullopt);

MemoryUsage parse_memory_stat(CgroupVersion version, std::string_view text);

// Nothing where the cgroup has no memory controller.
std::optional<Bytes> read_charged_memory(CgroupVersion version, const Dir& cgroup);
std::optional<MemoryUsage> read_memory_usage(CgroupVersion version, const Dir& cgroup);

}  // namespace cgreap
