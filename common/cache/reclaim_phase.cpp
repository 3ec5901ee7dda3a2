// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/cache/reclaim.h"

namespace cgreap {
namespace {

constexpr Duration kStalledReclaim = 3s;
constexpr Duration kLongestSync = 5s;

bool must_wait_for_idle_node(const Pass& pass) {
    return pass.node.settings().reclaim == ReclaimPolicy::idle && !pass.node.present_jobs(200ms).empty();
}

// With DryRun no hold keeps the job's directory, so each step has noted its cache as it ended.
Bytes recorded_cache(const Pass& pass) {
    Bytes sum;
    if (!pass.job.record || pass.node.settings().reclaim == ReclaimPolicy::no) return sum;
    for (const auto& end : pass.job.record->ends) sum += end.cache.value_or(Bytes{});
    return sum;
}

MemoryUsage note_usage(Pass& pass) {
    MemoryUsage usage = pass.tree.memory().value_or(MemoryUsage{});
    usage.most_prepaid = allowance_for_prepaid(usage.page_size, count_cpus(), pass.outcome.limit);
    // What the tasks map or own themselves would have gone with them.
    if (pass.is_dry_run && pass.tree.occupancy() == Occupancy::populated) {
        usage.total = usage.total - usage.anonymous;
        usage.mapped = usage.anonymous = Bytes{};
    }
    pass.outcome.left = usage.total;
    pass.outcome.shared = usage.notable_shared();
    return usage;
}

PhaseResult run_reclaim(Pass& pass) {
    const Bytes before = pass.outcome.left;
    Bytes lowest = before;
    Timestamp progressed = pass.node.now();
    const auto has_time = [&] {
        const bool is_late = pass.options.reclaim_until && pass.node.now() >= *pass.options.reclaim_until;
        return !is_late && !must_wait_for_idle_node(pass);
    };
    const auto keep_waiting = [&] {
        const Bytes total = pass.tree.charged_memory().value_or(Bytes{});
        if (total < lowest) progressed = pass.node.now();
        lowest = std::min(lowest, total);
        // Any other writer stops by itself. If that were killed, it could not put back the limits that it borrows.
        if (pass.node.layout().traits().reclaim_is_forced && !has_time()) return false;
        return pass.node.now() - progressed < kStalledReclaim;
    };
    const auto keep_going = [&] { return has_time() && pass.node.verdict(pass.job) == Verdict::dead; };
    const bool is_awaited = pass.node.settings().reclaim == ReclaimPolicy::always || !pass.options.is_background;
    const unsigned writers = count_writers(is_awaited, pass.outcome.left, count_cpus());
    const auto reclaim = [&] { pass.tree.reclaim(keep_going, writers); };
    const bool is_urgent = pass.options.slurm_awaits_reclaim() || pass.node.settings().reclaim == ReclaimPolicy::always;
    const bool returned = pass.node.supervise(reclaim, keep_waiting, pass.options.is_background && !is_urgent);

    pass.outcome.reclaimed += before - note_usage(pass).total;
    if (const auto stop = stop_unless_dead(pass)) return stop;
    if (!has_time()) return wait_for(Reason::reclaim, {}, 0ms);
    if (!returned) return wait_for(Reason::reclaim);
    pass.progress.reclaim_tried = true;
    return std::nullopt;
}

// With Reclaim=always the next job waits for the memory, so unwritten pages are written now.
ReclaimPlan plan_after_any_sync(Pass& pass, MemoryUsage& usage) {
    const ReclaimPlan plan = plan_reclaim_for(pass, usage);
    const bool is_urgent = pass.node.settings().reclaim == ReclaimPolicy::always && pass.options.slurm_awaits_reclaim();
    if (!is_urgent || pass.is_dry_run || !plan.sync_would_help || plan.is_slight) return plan;
    const bool was_synced = pass.node.write_dirty_pages(kLongestSync);
    usage = note_usage(pass);
    return plan_reclaim_for(pass, usage, was_synced);
}

// What is not freed here is left to the backstop.
void pass_over(Pass& pass) {
    pass.node.try_to_store([&] { pass.node.state().stamp(kPassedOverStamp); });
}

}  // namespace

PhaseResult reclaim_memory(Pass& pass) {
    if (!pass.tree.charged_memory()) {
        if (pass.is_dry_run) pass.outcome.reclaimed = recorded_cache(pass);
        return std::nullopt;
    }
    if (const auto stop = stop_unless_dead(pass)) return stop;
    MemoryUsage usage = note_usage(pass);
    const ReclaimPlan plan = plan_after_any_sync(pass, usage);
    pass.why_cache_stays = plan.is_slight ? Reason::none : plan.obstacle;
    pass.outcome.awaits_last_pages = plan.waits && plan.is_slight;
    if (!plan.waits && plan.obstacle != Reason::none) pass_over(pass);
    if (!plan.waits && !plan.may_reclaim) return std::nullopt;
    if (pass.is_dry_run) {
        pass.outcome.reclaimed = usage.cache;
        pass.outcome.left = usage.total - usage.cache;
        return std::nullopt;
    }

    bool held = pass.tree.is_held();
    if (const auto stop = held ? std::nullopt : act_under_slurm_lock(pass, [&] { held = pass.tree.hold(); }))
        return stop;
    if (!held) {
        pass.outcome.error = "its directory could not be held, so nothing was reclaimed";
        pass_over(pass);
        return std::nullopt;
    }
    // A job that waits for some of its pages gives back the others once, at the start.
    const bool has_clean_part = usage.cache - usage.dirty - usage.writeback > usage.few_pages();
    const bool is_due = !plan.waits || (has_clean_part && !pass.progress.reclaim_tried);
    if (const auto stop = plan.may_reclaim && is_due ? run_reclaim(pass) : std::nullopt) return stop;
    return plan.waits ? std::optional(wait_for(plan.obstacle, {}, plan.retry_in)) : std::nullopt;
}

}  // namespace cgreap
