// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/cleanup/phases.h"

#include <array>

#include "common/cache/reclaim.h"
#include "common/drain/drain.h"
#include "common/leftovers/job_folders.h"
#include "common/leftovers/leftovers.h"
#include "common/memory/shortage.h"

namespace cgreap {

namespace {

// Steps wait for Slurm's lock meanwhile, so a huge tree is removed in turns.
constexpr std::size_t kDirsPerTurn = 512;

// An rmdir behind a stalled reclaim would block every cgroup operation on the node. So the phases after this one
// run with the directory locked, and a reclaim that never returns keeps that lock.
PhaseResult lock_tree(Pass& pass) {
    if (pass.is_dry_run || pass.tree.try_lock()) return std::nullopt;
    const auto holders = pass.tree.lock_holders();
    note_lock_holder(pass, holders);
    if (pass.progress.waits_for == Reason::reclaim && !holders.empty())
        return wait_for(Reason::reclaim, holders.front());
    return wait_for(Reason::other_worker);
}

// The next job must not start beside a process that holds its GPU, so this comes before Slurm is released.
PhaseResult drain_for_device_holders(Pass& pass) {
    const bool is_wanted =
        pass.options.slurm_wait != nullptr && pass.node.settings().drain.contains(DrainKind::device_holder);
    if (is_wanted && !pass.options.slurm_awaits_reclaim()) drain_if_needed(pass.node, is_reason_for_drain, {});
    return std::nullopt;
}

// Slurm never waits for the search for what stays. Where it waits for the reclaim, the search comes after that.
PhaseResult name_unless_slurm_waits(Pass& pass) {
    return pass.options.slurm_awaits_reclaim() ? std::nullopt : name_leftovers(pass);
}

PhaseResult name_after_reclaim(Pass& pass) {
    if (pass.options.slurm_wait != nullptr) pass.options.slurm_wait->end_after_reclaim();
    return name_leftovers(pass);
}

struct Phase {
    std::string_view name;
    PhaseResult (*run)(Pass&);
};

constexpr std::array kPhases{
    Phase{"kill", kill_tasks},
    Phase{"count", count_ooms},
    Phase{"takeover", take_over_folders_without_step},
    Phase{"leftovers", handle_leftovers},
    Phase{"folders", remove_folders_of_job},
    Phase{"drain", drain_for_device_holders},
    Phase{"release", release_slurm},
    Phase{"account", note_memory_holders},
    Phase{"name", name_unless_slurm_waits},
    Phase{"lock", lock_tree},
    Phase{"reclaim", reclaim_memory},
    Phase{"name", name_after_reclaim},
    Phase{"account", note_memory_holders},
    Phase{"remove", remove_dirs},
};

}  // namespace

PhaseResult run_phases(Pass& pass) {
    for (const auto& phase : kPhases) {
        const PhaseResult stop = phase.run(pass);
        if (!stop) continue;
        pass.node.log().debug("job={} phase={} stop={} because={}", pass.job.name, phase.name, stop->result,
                              stop->reason);
        return stop;
    }
    return std::nullopt;
}

PhaseResult remove_dirs(Pass& pass) {
    if (pass.is_dry_run) pass.outcome.dirs = pass.tree.count_dirs();
    while (!pass.is_dry_run && !pass.tree.is_removed()) {
        std::size_t count = 0;
        if (const auto stop = act_under_slurm_lock(pass, [&] { count = pass.tree.remove(kDirsPerTurn); })) return stop;
        pass.outcome.dirs += count;
        if (pass.tree.is_removed()) break;
        if (count < kDirsPerTurn) return wait_for(Reason::busy);
        // flock is not fair, so a step that waits for it needs a moment to get it.
        pass.node.sleep(1ms);
    }
    return std::nullopt;
}

PhaseResult count_ooms(Pass& pass) {
    if (pass.progress.counters_read) return std::nullopt;
    // A slurmstepd that is still at work can add to the counters, or take the directory away.
    if (const auto stop = pass.tree.is_removed() ? std::nullopt : stop_unless_dead(pass)) return stop;
    take_counters(pass.outcome, pass.node.layout().traits(), pass.tree.memory_events(), pass.job.record.get());
    pass.progress.counters_read = true;
    return std::nullopt;
}

}  // namespace cgreap
