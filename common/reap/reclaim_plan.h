// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/cgroup/reclaim.h"
#include "common/reap/pass.h"
#include "common/settings/settings.h"
#include "common/state/outcome.h"

namespace cgreap {

// Pages that stay dirty for this long, with none being written, are dirtied over and over by somebody else.
inline constexpr Duration kLongestDirtyWait = 10min;

// What is known of a dead job's memory once its tree is empty.
struct MemoryFacts {
    CgroupVersion version = CgroupVersion::v2;
    MemoryUsage usage;
    NodeMemory node;
    bool was_synced = false;  // every page that was dirty when the tree became empty has been written
    bool clean_part_reclaimed = false;
    Duration waited{};
    Duration empty_for{};
};

enum class ReclaimAction { skip, wait, reclaim_clean_part, reclaim };

constexpr auto names(ReclaimAction /*unused*/) { return std::array{"skip", "wait", "reclaim_clean_part", "reclaim"}; }

struct ReclaimPlan {
    ReclaimAction action = ReclaimAction::skip;
    Reason reason = Reason::none;
    std::optional<Duration> retry_in;

    bool operator==(const ReclaimPlan&) const = default;
};

bool is_worth_reclaiming(const MemoryUsage& usage);

// On v2 a requeued run would inherit a waiting directory, and its shared memory would count against the limit.
bool directory_may_wait(CgroupVersion version, const MemoryUsage& usage);

// memory.stat can be two seconds behind the job's charge, and then shows a short job without its cache.
// How long to wait for it, if it does not explain the charge yet.
std::optional<Duration> wait_for_statistics(const MemoryUsage& usage, Duration empty_for);

// For a cache that nobody wants.
ReclaimPlan plan_reclaim(const MemoryFacts& facts);

// Nothing if the figures can be believed, or if the job cannot wait.
std::optional<ReclaimPlan> plan_to_await_statistics(const Pass& pass, const MemoryUsage& usage);

// The whole plan, with the facts taken from the node. Notes in the outcome for whom a cache is kept.
ReclaimPlan plan_reclaim_for(const Pass& pass, const MemoryUsage& usage, bool was_synced = false);

}  // namespace cgreap
