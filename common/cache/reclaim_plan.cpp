// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/cache/cache_policy.h"
#include "common/cache/reclaim.h"

namespace cgreap {
namespace {

constexpr Duration kLongestWaitForQuietNode = 20s;
constexpr Duration kLongestWaitForLastPages = 1min;

// On v1 the kernel's own objects for a job's exited tasks come to this much for a while.
constexpr Bytes kNegligibleSlab = mib(2);

// Each directory that waits takes a memory cgroup id, and some time in each of the follower's rounds.
constexpr std::size_t kMostWaitingJobs = 512;
constexpr std::size_t kMostWaitingForLastPages = 28;

// The charge is always up to date, so a part of it that memory.stat does not explain may be a short job's cache.
bool may_hide_cache(const MemoryUsage& usage) {
    const Bytes unexplained = usage.without_cache_and_kernel() - usage.shared - usage.anonymous;
    return unexplained > kUsuallyUnexplained && usage.cache <= kIncidentallyShared;
}

ReclaimPlan await_statistics(const MemoryFacts& facts) {
    return {.obstacle = Reason::statistics, .waits = true, .retry_in = kStatsLag - facts.empty_for};
}

// One page is enough to keep a removed cgroup and its per-CPU memory in the kernel, and most jobs end with an output
// file that is not yet written. So even a few pages are waited for, but only until the kernel's own flush is past.
ReclaimPlan await_writeback(const MemoryFacts& facts, bool is_slight) {
    ReclaimPlan plan{.obstacle = Reason::writeback, .is_slight = is_slight, .sync_would_help = true};
    const Duration flush = facts.node.time_to_flush;
    if (is_slight) {
        const bool flushes_soon = flush > 0ms && flush <= kLongestWaitForLastPages;
        plan.waits = flushes_soon && facts.waited < std::min(2 * flush + kStatsLag, kLongestWaitForLastPages);
        plan.retry_in = std::max(flush - facts.waited, flush / 4);
    } else {
        const bool is_being_written = std::min(facts.usage.writeback, facts.node.writeback) > Bytes{};
        plan.waits = is_being_written || facts.waited < kLongestDirtyWait;
    }
    return plan;
}

// force_empty waits for writeback in D state, so one unflushed page rules it out.
ReclaimPlan plan_forced_reclaim(const MemoryFacts& facts, bool is_slight) {
    if (reclaim_would_swap(facts.usage, facts.node)) return {.obstacle = Reason::swap};
    if (unflushed(facts.usage, facts.node) > Bytes{}) return await_writeback(facts, is_slight);
    if (facts.was_synced || facts.node.dirty + facts.node.writeback == Bytes{}) return {.may_reclaim = true};

    // A job's memory.stat can hide 32 MiB of unflushed pages on 128 CPUs, so its zero is not believed at once.
    ReclaimPlan plan = await_statistics(facts);
    plan.sync_would_help = true;
    if (facts.empty_for < kStatsLag) return plan;
    if (facts.node.cgroup_stats_catch_up || facts.node.writeback == Bytes{}) return {.may_reclaim = true};
    return {.obstacle = Reason::writeback, .waits = facts.empty_for < kLongestWaitForQuietNode};
}

ReclaimPlan plan_for_v1(const MemoryFacts& facts) {
    const bool is_slight = facts.usage.cache <= facts.usage.few_pages() && facts.usage.slab <= kNegligibleSlab;
    ReclaimPlan plan = plan_forced_reclaim(facts, is_slight);
    if (plan.may_reclaim || !is_slight) return plan;
    if (facts.usage.cache == Bytes{}) return {};
    plan.is_slight = true;
    // Where the statistics never catch up, they could hide these very pages from the check before force_empty.
    if (!facts.node.cgroup_stats_catch_up) plan.waits = false;
    return plan;
}

// memory.reclaim passes over unflushed pages, so they take a second round.
ReclaimPlan plan_for_v2(const MemoryFacts& facts) {
    const Bytes unwritten = unflushed(facts.usage, facts.node);
    ReclaimPlan plan;
    if (unwritten > Bytes{}) plan = await_writeback(facts, unwritten <= facts.usage.few_pages());
    plan.may_reclaim = true;
    return plan;
}

}  // namespace

ReclaimPlan plan_reclaim(const MemoryFacts& facts) {
    if (may_hide_cache(facts.usage) && facts.empty_for < kStatsLag) return await_statistics(facts);
    if (facts.usage.cache == Bytes{} && facts.usage.slab <= kNegligible) return {};
    if (const auto time = facts.wanted_for())
        return {.obstacle = Reason::shared_cache, .waits = true, .retry_in = time};
    return facts.traits.reclaim_is_forced ? plan_for_v1(facts) : plan_for_v2(facts);
}

std::optional<Reason> refusal_to_wait(const ReclaimPlan& plan, const MemoryUsage& usage, const AdmissionFacts& facts) {
    const bool is_kept = plan.obstacle == Reason::shared_cache;
    if (plan.is_slight && facts.is_in_hurry) return plan.obstacle;
    // Until Slurm goes on, the worker stays and no new run can start.
    if (facts.slurm_awaits_reclaim && !is_kept) return std::nullopt;

    // A requeued run must not inherit shared memory, and late statistics can hide some.
    const bool is_for_statistics = plan.obstacle == Reason::statistics;
    if (facts.can_be_inherited && is_for_statistics) return Reason::statistics;
    if (facts.can_be_inherited && may_have_shared_memory(usage)) return Reason::shared_memory;
    // The worker itself sits out the short wait for the statistics.
    if (!facts.has_state && !is_for_statistics) return Reason::no_state;

    if (is_kept && !facts.has_place_among_kept()) return Reason::no_room;
    if (facts.was_admitted) return std::nullopt;
    const std::size_t places = plan.is_slight ? kMostWaitingForLastPages : kMostWaitingJobs;
    return facts.count_waiting_jobs() < places ? std::nullopt : std::optional(Reason::no_room);
}

unsigned count_writers(bool is_awaited, Bytes charged, unsigned cpus) {
    constexpr unsigned kMostWriters = 8;
    const bool is_urgent = is_awaited && charged > mib(128);
    return is_urgent ? std::min(cpus, kMostWriters) : 1;
}

}  // namespace cgreap
