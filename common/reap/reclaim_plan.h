// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/cgroup/reclaim.h"
#include "common/reap/pass.h"
#include "common/settings/settings.h"
#include "common/state/outcome.h"

namespace cgreap {

// A smaller cache is quick to read again, whoever shares it.
inline constexpr Bytes kSharedCacheFloor = mib(32);

// Pages that stay dirty for this long, with none being written, are dirtied over and over by somebody else.
inline constexpr Duration kLongestDirtyWait = 10min;

// What is known of a dead job's memory once its tree is empty.
struct MemoryFacts {
    CgroupVersion version = CgroupVersion::v2;
    MemoryUsage usage;
    NodeMemory node;
    bool user_has_other_job = false;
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

ReclaimPlan plan_reclaim(const MemoryFacts& facts, const Settings& settings);

// The same, with the facts taken from the node.
ReclaimPlan plan_reclaim_for(const Pass& pass, const MemoryUsage& usage);

}  // namespace cgreap
