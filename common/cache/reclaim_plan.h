// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/outcome/outcome.h"
#include "common/pass/pass.h"

namespace cgreap {

// memory.stat has caught up with a change after this time.
inline constexpr Duration kStatsLag = 2500ms;

// Pages that stay dirty for this long, with none being written, are dirtied over and over by somebody else.
inline constexpr Duration kLongestDirtyWait = 10min;

// What is known of a dead job's memory once its tree is empty.
struct MemoryFacts {
    CgroupTraits traits;
    MemoryUsage usage;
    NodeMemory node;
    bool was_synced = false;  // every page that was dirty when the tree became empty has been written
    bool clean_part_reclaimed = false;
    // Whether the directory may wait for a few unwritten pages. It is slow, so it is called only if there are some.
    std::function<bool()> may_await_last_pages = [] { return false; };
    Duration waited{};
    Duration empty_for{};
};

enum class ReclaimAction { skip, wait, reclaim_clean_part, reclaim };

constexpr auto names(ReclaimAction /*unused*/) { return std::array{"skip", "wait", "reclaim_clean_part", "reclaim"}; }

struct ReclaimPlan {
    ReclaimAction action = ReclaimAction::skip;
    Reason reason = Reason::none;
    std::optional<Duration> retry_in;
    bool statistics_are_late = false;
    bool awaits_last_pages = false;

    bool operator==(const ReclaimPlan&) const = default;
};

bool is_worth_reclaiming(const MemoryUsage& usage);

// On v2 a requeued run would inherit a waiting directory, and its shared memory would count against the limit.
bool directory_may_wait(CgroupTraits traits, const MemoryUsage& usage);

// memory.stat can be two seconds behind the job's charge, and then shows a short job without its cache.
// How long to wait for it, if it does not explain the charge yet.
std::optional<Duration> wait_for_statistics(const MemoryUsage& usage, Duration empty_for);

// How many threads reclaim at once. Several CPUs are taken only where the next job waits for the memory.
unsigned count_writers(ReclaimPolicy policy, Bytes charged, unsigned cpus);

// For a cache that nobody wants.
ReclaimPlan plan_reclaim(const MemoryFacts& facts);

// The whole plan, with the facts taken from the node. Notes in the outcome for whom a cache is kept.
ReclaimPlan plan_reclaim_for(const Pass& pass, const MemoryUsage& usage, bool was_synced = false);

}  // namespace cgreap
