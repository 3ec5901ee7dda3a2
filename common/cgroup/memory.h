// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "common/base/bytes.h"
#include "common/base/names.h"
#include "common/sys/dir.h"

namespace cgreap {

enum class CgroupVersion { v1, v2 };

constexpr auto names(CgroupVersion /*unused*/) { return std::array{"v1", "v2"}; }

// Below this a figure is not worth waiting for, and is within the error of the kernel's per-CPU counters.
inline constexpr Bytes kNegligible = kib(256);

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
    Bytes most_prepaid;  // how much of the total the kernel may have charged in advance

    MemoryUsage& operator+=(const MemoryUsage& other);

    // On v2 every job has a little, since its slurmstepd writes cgreap's record to a tmpfs.
    Bytes notable_shared() const { return shared > kNegligible ? shared : Bytes{}; }
};

struct MemoryEvents {
    std::optional<std::uint64_t> oom_kills;  // by any OOM killer; Linux counts them since 4.13
    std::uint64_t limit_ooms = 0;            // times that the cgroup's own limit called the killer
    std::optional<Bytes> peak;
    std::optional<Bytes> limit;
};

// The total is always up to date, but memory.stat can be two seconds behind. So a part of the total that the
// statistics do not explain may be shared memory too.
bool may_have_shared_memory(const MemoryUsage& usage);

MemoryUsage parse_memory_stat(CgroupVersion version, std::string_view text);

// Nothing where the cgroup has no memory controller.
std::optional<Bytes> read_charged_memory(CgroupVersion version, const Dir& cgroup);
std::optional<MemoryUsage> read_memory_usage(CgroupVersion version, const Dir& cgroup);
MemoryEvents read_memory_events(CgroupVersion version, const Dir& cgroup);

// v1 has no count of the OOMs that a limit caused, but it signals each on an eventfd. Invalid on failure.
Fd watch_v1_limit_ooms(const Dir& cgroup);

}  // namespace cgreap
