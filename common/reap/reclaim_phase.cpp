// SPDX-License-Identifier: GPL-2.0-or-later
#include <thread>

#include "common/reap/pass.h"
#include "common/reap/reclaim_plan.h"

namespace cgreap {
namespace {

constexpr Duration kStalledReclaim = 3s;
constexpr Duration kLongestSync = 5s;
constexpr unsigned kMostWriters = 8;

// Several CPUs are taken only where the next job waits for the memory.
unsigned writers_for(const Pass& pass) {
    const bool is_urgent = pass.node.settings().reclaim == ReclaimPolicy::always && pass.outcome.left > mib(128);
    return is_urgent ? std::clamp(std::thread::hardware_concurrency(), 1U, kMostWriters) : 1;
}

bool must_wait_for_idle_node(const Pass& pass) {
    return pass.node.settings().reclaim == ReclaimPolicy::idle && !pass.node.present_jobs(200ms).empty();
}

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
    const auto has_time = [&] {
        const bool is_late = pass.options.reclaim_until && pass.node.now() >= *pass.options.reclaim_until;
        return !is_late && !must_wait_for_idle_node(pass);
    };
    const auto keep_waiting = [&] {
        const Bytes total = pass.tree.charged_memory().value_or(Bytes{});
        if (total < lowest) progressed = pass.node.now();
        lowest = std::min(lowest, total);
        // On v2 the writer stops by itself. If it were killed, it could not put back the limits that it borrows.
        if (pass.tree.version() == CgroupVersion::v1 && !has_time()) return false;
        return pass.node.now() - progressed < kStalledReclaim;
    };
    const auto keep_going = [&] { return has_time() && pass.node.verdict(pass.job) == Verdict::dead; };
    const auto reclaim = [&] { pass.tree.reclaim(keep_going, writers_for(pass)); };
    const bool is_urgent = pass.options.is_slurm_waiting() || pass.node.settings().reclaim == ReclaimPolicy::always;
    const bool returned = pass.node.supervise(reclaim, keep_waiting, pass.options.is_background && !is_urgent);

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
    if (!pass.tree.charged_memory()) return std::nullopt;
    if (const auto stop = stop_unless_dead(pass)) return stop;
    bool may_sync = pass.node.settings().reclaim == ReclaimPolicy::always && pass.options.is_slurm_waiting();
    bool was_synced = false;
    while (true) {
        const MemoryUsage usage = note_usage(pass);
        const auto early_wait = plan_to_await_statistics(pass, usage);
        const ReclaimPlan plan = early_wait ? *early_wait : plan_reclaim_for(pass, usage, was_synced);
        pass.outcome.reason = plan.reason;
        const bool has_unflushed_pages = !early_wait && plan.reason == Reason::writeback;
        if (has_unflushed_pages && std::exchange(may_sync, false)) {
            was_synced = pass.node.write_dirty_pages(kLongestSync);
            continue;
        }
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

}  // namespace cgreap
