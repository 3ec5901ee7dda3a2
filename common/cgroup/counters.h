// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/sys/dir.h"

namespace cgreap {

// A memory cgroup's raw figures: its peak, its limit, its OOM counters and the text of its statistics.

CGREAP_NAMED_ENUM(CgroupVersion, v1, v2)

// Below this a figure is not worth acting on, whatever the size of a page.
inline constexpr Bytes kNegligible = kib(256);

// The kernel charges and counts pages in batches of this size, for each CPU. A job's small files take a page each,
// so this is also the measure of "a few pages".
constexpr Bytes batch_of_pages(Bytes page_size) { return {64 * page_size.count}; }

struct MemoryEvents {
    std::optional<std::uint64_t> oom_kills;  // by any OOM killer; Linux counts them since 4.13
    std::uint64_t limit_ooms = 0;            // times that the cgroup's own limit called the killer
    std::optional<Bytes> peak;
    std::optional<Bytes> limit;
};

// v1 keeps only the peak, which stops short of the limit when the last request is for several pages.
bool has_reached_limit(Bytes peak, Bytes limit, Bytes page_size);

MemoryEvents read_memory_events(CgroupVersion version, const Dir& cgroup);

// v1 has no count of the OOMs that a limit caused, but it signals each on an eventfd. Invalid on failure.
Fd watch_v1_limit_ooms(const Dir& cgroup);

std::string read_memory_stat(CgroupVersion version, const Dir& cgroup);

// The file pages in that text, which reclaim can free.
Bytes cache_in(CgroupVersion version, std::string_view memory_stat);

// Nothing if the file is missing, or says that there is no limit.
std::optional<Bytes> read_bytes(const Dir& cgroup, const std::string& name);

}  // namespace cgreap
