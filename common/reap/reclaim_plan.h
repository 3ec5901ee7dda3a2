// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/cgroup/reclaim.h"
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
};

struct ReclaimPlan {
    enum class Action { skip, wait, reclaim_clean_part, reclaim };

    Action action = Action::skip;
    Reason reason = Reason::none;

    bool operator==(const ReclaimPlan&) const = default;
};

ReclaimPlan plan_reclaim(const MemoryFacts& facts, const Settings& settings);

}  // namespace cgreap
