// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/reap/pass.h"
#include "common/reap/reclaim_plan.h"

namespace cgreap {
namespace {

constexpr Duration kStalledReclaim = 3s;

MemoryUsage note_usage(Pass& pass) {
    const MemoryUsage usage = pass.tree.memory().value_or(MemoryUsage{});
    pass.outcome.left = usage.total;
    pass.outcome.shared = usage.notable_shared();
    return usage;
}

PhaseResult run_reclaim(Pass& pass) {
    const Bytes before = pass.outcome.left;
    Bytes lowest = before;
    Timestamp progressed = pass.node.now();
    const auto has_time = [&] { return !pass.options.reclaim_until || pass.node.now() < *pass.options.reclaim_until; };
    const auto keep_waiting = [&] {
        const Bytes total = pass.tree.memory().value_or(MemoryUsage{}).total;
        if (total < lowest) progressed = pass.node.now();
        lowest = std::min(lowest, total);
        // On v2 the writer stops by itself. If it were killed, it could not put back the limits that it borrows.
        if (pass.tree.version() == CgroupVersion::v1 && !has_time()) return false;
        return pass.node.now() - progressed < kStalledReclaim;
    };
    const auto keep_going = [&] { return has_time() && pass.node.verdict(pass.job) == Verdict::dead; };
    const bool returned = pass.node.supervise([&] { pass.tree.reclaim(keep_going); }, keep_waiting);

    pass.outcome.reclaimed += before - note_usage(pass).total;
    if (const auto stop = stop_unless_dead(pass)) return stop;
    if (!has_time()) return wait_for(Reason::reclaim, {}, 0ms);
    if (!returned) return wait_for(Reason::reclaim);
    pass.outcome.reclaim_tried = true;
    return std::nullopt;
}

}  // namespace

PhaseResult reclaim_memory(Pass& pass) {
    pass.outcome.reason = Reason::none;
    if (!pass.tree.memory()) return std::nullopt;
    if (const auto stop = stop_unless_dead(pass)) return stop;
    while (true) {
        const ReclaimPlan plan = plan_reclaim_for(pass, note_usage(pass));
        pass.outcome.reason = plan.reason;
        if (plan.action == ReclaimAction::skip) return std::nullopt;

        bool held = pass.tree.is_held();
        if (const auto stop = held ? std::nullopt : act_under_slurm_lock(pass, [&] { held = pass.tree.hold(); }))
            return stop;
        if (!held) {
            pass.outcome.error = "its directory could not be held, so nothing was reclaimed";
            return std::nullopt;
        }
        if (plan.action == ReclaimAction::wait) return wait_for(plan.reason, {}, plan.retry_in);
        if (const auto stop = run_reclaim(pass)) return stop;
        if (plan.action == ReclaimAction::reclaim) return std::nullopt;
    }
}

ReclaimPlan plan_reclaim_for(const Pass& pass, const MemoryUsage& usage) {
    const Outcome& outcome = pass.outcome;
    MemoryFacts facts{.version = pass.tree.version(), .usage = usage, .clean_part_reclaimed = outcome.reclaim_tried};
    facts.node = pass.node.node_memory();
    if (usage.cache > kSharedCacheFloor && outcome.uid)
        facts.user_has_other_job = pass.node.user_has_other_job(pass.job, *outcome.uid);
    facts.waited = pass.node.now() - outcome.began;
    facts.empty_for = pass.node.now() - outcome.emptied.value_or(pass.node.now());
    const ReclaimPlan plan = plan_reclaim(facts, pass.node.settings());
    pass.node.log().debug("job={} plan={} because={} cache={} mapped={} dirty={} writeback={} shmem={} slab={}",
                          pass.job.name, plan.action, plan.reason, usage.cache, usage.mapped, usage.dirty,
                          usage.writeback, usage.shared, usage.slab);
    return plan;
}

}  // namespace cgreap
