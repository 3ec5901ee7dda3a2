// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/reap/counters.h"

#include "common/pass/pass.h"

namespace cgreap {

void take_counters(Outcome& outcome, CgroupTraits traits, const MemoryEvents& events, const Record* record) {
    const Run run = record != nullptr ? record->run : Run{};

    outcome.limit = events.limit;
    outcome.oom = judge_oom(events, run);
    // A peak cannot be reset, so one that an earlier run had reached says nothing of this run.
    if (events.peak > run.inherited_peak) outcome.peak = events.peak;
    if (record == nullptr) {
        if (traits.forgets_kills && outcome.oom == Oom::none) outcome.oom = Oom::unknown;
        return;
    }

    const StepEnd* worst = nullptr;
    for (const auto& end : record->ends) {
        outcome.peak = std::max(outcome.peak, end.peak);
        if (worst == nullptr || end.oom > worst->oom) worst = &end;
    }
    if (worst == nullptr) return;
    outcome.oom = std::max(outcome.oom, worst->oom);
    if (worst->oom <= Oom::none) return;
    outcome.oom_step = worst->step;
    if (worst->limit && (!outcome.limit || worst->limit < outcome.limit)) outcome.limit = worst->limit;
}

PhaseResult count_ooms(Pass& pass) {
    if (pass.progress.counters_read) return std::nullopt;
    // A slurmstepd that is still at work can add to the counters, or take the directory away.
    if (const auto stop = pass.tree.is_removed() ? std::nullopt : stop_unless_dead(pass)) return stop;
    take_counters(pass.outcome, pass.tree.traits(), pass.tree.memory_events(), pass.job.record.get());
    pass.progress.counters_read = true;
    return std::nullopt;
}

}  // namespace cgreap
