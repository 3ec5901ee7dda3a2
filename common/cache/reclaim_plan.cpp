// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/cache/reclaim_plan.h"

namespace cgreap {
namespace {

using Action = ReclaimAction;

constexpr Duration kLongestWaitForQuietNode = 20s;
constexpr Duration kLongestWaitForLastPages = 1min;

// On v1 the kernel's own objects for a job's exited tasks come to this much for a while.
constexpr Bytes kNegligibleSlab = mib(2);

bool flush_is_coming(const MemoryFacts& facts) {
    return facts.waited < kLongestDirtyWait || std::min(facts.usage.writeback, facts.node.writeback) > Bytes{};
}

// One page is enough to keep a removed cgroup and its per-CPU memory in the kernel, and most jobs end with an output
// file that is not yet written. So the directory waits for the kernel's own flush, which disturbs nobody.
// Returns nothing if the directory may not wait, or if the pages should have been written by now.
std::optional<ReclaimPlan> plan_to_await_last_pages(const MemoryFacts& facts, std::optional<Duration> known_wait = {}) {
    const Duration flush = facts.node.time_to_flush;
    const bool is_due_soon = flush > 0ms && facts.waited < std::min(2 * flush + kStatsLag, kLongestWaitForLastPages);
    if (!is_due_soon || flush > kLongestWaitForLastPages || !facts.may_await_last_pages()) return std::nullopt;
    const Duration until_flush = std::max(flush - facts.waited, flush / 4);
    return ReclaimPlan{Action::wait, Reason::writeback, known_wait.value_or(until_flush), false, true};
}

// A job's memory.stat can hide 32 MiB of unflushed pages on 128 CPUs, so its zero is not believed at once.
ReclaimPlan plan_without_unflushed_pages(const MemoryFacts& facts) {
    if (facts.was_synced || facts.node.dirty + facts.node.writeback == Bytes{}) return {Action::reclaim};
    if (facts.empty_for < kStatsLag) return {Action::wait, Reason::writeback, kStatsLag - facts.empty_for};
    if (facts.node.cgroup_stats_catch_up || facts.node.writeback == Bytes{}) return {Action::reclaim};
    return {facts.empty_for < kLongestWaitForQuietNode ? Action::wait : Action::skip, Reason::writeback};
}

// force_empty waits for writeback in D state, so one unflushed page rules it out.
ReclaimPlan plan_forced_reclaim(const MemoryFacts& facts) {
    if (force_empty_would_swap(facts.usage, facts.node)) return {Action::skip, Reason::swap};
    const bool is_flushed = unflushed(facts.usage, facts.node) == Bytes{};
    const ReclaimPlan plan = is_flushed
                                 ? plan_without_unflushed_pages(facts)
                                 : ReclaimPlan{flush_is_coming(facts) ? Action::wait : Action::skip, Reason::writeback};
    const bool is_worth_a_wait = facts.usage.cache > facts.usage.few_pages() || facts.usage.slab > kNegligibleSlab;
    if (plan.action == Action::reclaim || is_worth_a_wait) return plan;
    // Where the statistics never catch up, they could hide these very pages from the check before force_empty.
    if (plan.action == Action::skip || facts.usage.cache == Bytes{} || !facts.node.cgroup_stats_catch_up)
        return {Action::skip};
    return plan_to_await_last_pages(facts, plan.retry_in).value_or(ReclaimPlan{Action::skip});
}

// memory.reclaim passes over unflushed pages, so they take a second round.
ReclaimPlan plan_reclaim_in_chunks(const MemoryFacts& facts) {
    const Bytes unwritten = unflushed(facts.usage, facts.node);
    if (unwritten <= facts.usage.few_pages()) {
        const bool may_wait = unwritten > Bytes{} && directory_may_wait(facts.traits, facts.usage);
        auto plan = may_wait ? plan_to_await_last_pages(facts) : std::nullopt;
        if (!plan) return {Action::reclaim};
        const bool has_clean_part = facts.usage.cache - unwritten > facts.usage.few_pages();
        if (has_clean_part && !facts.clean_part_reclaimed) plan->action = Action::reclaim_clean_part;
        return *plan;
    }
    if (!directory_may_wait(facts.traits, facts.usage) || !flush_is_coming(facts))
        return {Action::reclaim, Reason::writeback};
    return {facts.clean_part_reclaimed ? Action::wait : Action::reclaim_clean_part, Reason::writeback};
}

}  // namespace

bool is_worth_reclaiming(const MemoryUsage& usage) { return usage.cache > Bytes{} || usage.slab > kNegligible; }

bool directory_may_wait(CgroupTraits traits, const MemoryUsage& usage) {
    return traits.hold_renames || !may_have_shared_memory(usage);
}

std::optional<Duration> wait_for_statistics(const MemoryUsage& usage, Duration empty_for) {
    const Bytes unexplained = usage.without_cache_and_kernel() - usage.shared - usage.anonymous;
    const bool may_hide_cache = unexplained > std::max(usage.cache, kUsuallyUnexplained);
    if (!may_hide_cache || empty_for >= kStatsLag) return std::nullopt;
    return kStatsLag - empty_for;
}

unsigned count_writers(ReclaimPolicy policy, Bytes charged, unsigned cpus) {
    constexpr unsigned kMostWriters = 8;
    const bool is_urgent = policy == ReclaimPolicy::always && charged > mib(128);
    return is_urgent ? std::min(cpus, kMostWriters) : 1;
}

ReclaimPlan plan_reclaim(const MemoryFacts& facts) {
    return facts.traits.reclaim_is_forced ? plan_forced_reclaim(facts) : plan_reclaim_in_chunks(facts);
}

}  // namespace cgreap
