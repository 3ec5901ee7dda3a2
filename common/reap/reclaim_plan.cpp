// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/reap/reclaim_plan.h"

namespace cgreap {
namespace {

using Action = ReclaimAction;

constexpr Duration kStatsLag = 2500ms;
constexpr Duration kLongestWaitForQuietNode = 20s;

// On v1 the kernel's own objects for a job's exited tasks come to this much for a while.
constexpr Bytes kNegligibleSlab = mib(2);

bool flush_is_coming(const MemoryFacts& facts) {
    return facts.waited < kLongestDirtyWait || std::min(facts.usage.writeback, facts.node.writeback) > Bytes{};
}

// A job's memory.stat can hide 32 MiB of unflushed pages on 128 CPUs, so its zero is not believed at once.
ReclaimPlan plan_v1_without_unflushed_pages(const MemoryFacts& facts) {
    if (facts.was_synced || facts.node.dirty + facts.node.writeback == Bytes{}) return {Action::reclaim};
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
ReclaimPlan plan_v2(const MemoryFacts& facts) {
    if (unflushed(facts.usage, facts.node) <= kNegligible) return {Action::reclaim};
    if (!directory_may_wait(facts.version, facts.usage) || !flush_is_coming(facts))
        return {Action::reclaim, Reason::writeback};
    return {facts.clean_part_reclaimed ? Action::wait : Action::reclaim_clean_part, Reason::writeback};
}

}  // namespace

bool is_worth_reclaiming(const MemoryUsage& usage) { return usage.cache > Bytes{} || usage.slab > kNegligible; }

bool directory_may_wait(CgroupVersion version, const MemoryUsage& usage) {
    return version == CgroupVersion::v1 || !may_have_shared_memory(usage);
}

std::optional<Duration> wait_for_statistics(const MemoryUsage& usage, Duration empty_for) {
    const Bytes unexplained = usage.total - usage.cache - usage.shared - usage.anonymous - usage.slab;
    const bool may_hide_cache = unexplained > std::max(usage.cache, kUsuallyUnexplained);
    if (!may_hide_cache || empty_for >= kStatsLag) return std::nullopt;
    return kStatsLag - empty_for;
}

ReclaimPlan plan_reclaim(const MemoryFacts& facts) {
    return facts.version == CgroupVersion::v1 ? plan_v1(facts) : plan_v2(facts);
}

}  // namespace cgreap
