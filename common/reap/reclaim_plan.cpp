// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/reap/reclaim_plan.h"

namespace cgreap {
namespace {

using Action = ReclaimAction;

constexpr Duration kStatsLag = 2500ms;
constexpr Duration kLongestWaitForQuietNode = 20s;

// On v1 the kernel's own objects for a job's exited tasks come to this much for a while.
constexpr Bytes kNegligibleSlab = mib(2);

// A job is often the first to read a program or a library that others then map.
constexpr Bytes kIncidentallyMapped = mib(4);

bool is_probably_shared(const MemoryFacts& facts) {
    return facts.usage.cache > kSharedCacheFloor &&
           (facts.usage.mapped > kIncidentallyMapped || facts.user_has_other_job);
}

bool flush_is_coming(const MemoryFacts& facts) {
    return facts.waited < kLongestDirtyWait || std::min(facts.usage.writeback, facts.node.writeback) > Bytes{};
}

// A job's memory.stat can hide 32 MiB of unflushed pages on 128 CPUs, so its zero is not believed at once.
ReclaimPlan plan_v1_without_unflushed_pages(const MemoryFacts& facts) {
    if (facts.node.dirty + facts.node.writeback == Bytes{}) return {Action::reclaim};
    if (facts.empty_for < kStatsLag) return {Action::wait, Reason::writeback, kStatsLag - facts.empty_for};
    if (facts.node.cgroup_stats_catch_up || facts.node.writeback == Bytes{}) return {Action::reclaim};
    return {facts.empty_for < kLongestWaitForQuietNode ? Action::wait : Action::skip, Reason::writeback};
}

// force_empty waits for writeback in D state, so one unflushed page rules it out.
ReclaimPlan plan_v1(const MemoryFacts& facts) {
    if (force_empty_would_swap(facts.usage, facts.node)) return {Action::skip, Reason::swap};
    const bool is_flushed = unflushed(facts.usage, facts.node) == Bytes{};
    const ReclaimPlan plan = is_flushed
                                 ? plan_v1_without_unflushed_pages(facts)
                                 : ReclaimPlan{flush_is_coming(facts) ? Action::wait : Action::skip, Reason::writeback};
    const bool is_worth_a_wait = facts.usage.cache > kNegligible || facts.usage.slab > kNegligibleSlab;
    return plan.action == Action::reclaim || is_worth_a_wait ? plan : ReclaimPlan{Action::skip};
}

// memory.reclaim passes over unflushed pages, so they take a second round.
ReclaimPlan plan_v2(const MemoryFacts& facts, bool may_wait) {
    if (unflushed(facts.usage, facts.node) <= kNegligible) return {Action::reclaim};
    if (!may_wait || !flush_is_coming(facts)) return {Action::reclaim, Reason::writeback};
    return {facts.clean_part_reclaimed ? Action::wait : Action::reclaim_clean_part, Reason::writeback};
}

}  // namespace

ReclaimPlan plan_reclaim(const MemoryFacts& facts, const Settings& settings) {
    const MemoryUsage& usage = facts.usage;
    if (!settings.reclaim || (usage.cache == Bytes{} && usage.slab <= kNegligible)) return {Action::skip};

    // On v2 a requeued run would inherit a waiting directory, and its shared memory would count against the limit.
    const bool may_wait = facts.version == CgroupVersion::v1 || usage.shared + usage.swapped <= kNegligible;
    if (is_probably_shared(facts) && facts.waited < settings.share_grace) {
        return {may_wait ? Action::wait : Action::skip, Reason::shared_cache};
    }
    return facts.version == CgroupVersion::v1 ? plan_v1(facts) : plan_v2(facts, may_wait);
}

}  // namespace cgreap
