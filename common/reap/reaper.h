// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <functional>
#include <span>

#include "common/reap/job.h"
#include "common/reap/verdict.h"
#include "common/settings/settings.h"

namespace cgreap {

// All that reaping needs besides the job's tree. The node provides it, and a simulation does in tests.
class Surroundings {
public:
    Surroundings() = default;
    Surroundings(const Surroundings&) = delete;
    Surroundings& operator=(const Surroundings&) = delete;
    virtual ~Surroundings() = default;

    virtual Time now() = 0;
    virtual Evidence probe(const Job& job) = 0;
    // Tries for a moment, without blocking in the kernel.
    virtual std::optional<SlurmLock> lock_slurm() = 0;

    virtual bool includes_slurmstepd(std::span<const Pid> pids) = 0;
    virtual std::vector<Process> describe(std::span<const Pid> pids) = 0;
    virtual std::vector<StuckTask> examine(std::span<const Pid> pids) = 0;
    virtual bool user_has_other_job(const Job& job, Uid uid) = 0;
    virtual NodeMemory node_memory() = 0;

    // Runs `work` where it may hang without harm. False if it was given up on.
    virtual bool supervise(const std::function<void()>& work, const std::function<bool()>& keep_waiting) = 0;

    virtual std::optional<Record> record(const Job& job) = 0;
    // Where earlier attempts got to, or a fresh start.
    virtual Outcome progress(const Job& job) = 0;
    virtual void report(const Job& job, const Outcome& before, const Outcome& after, Time known_dead_at) = 0;
};

// Takes a job that is over as far as it can go now: kill, count, reclaim, remove. Probes again before each action.
// It may be called again at any time, by any process. `on_empty` is called once no task is left.
Outcome advance(
    const Job& job, JobTree& tree, const Settings& settings, Surroundings& node,
    const std::function<void()>& on_empty = [] {});

// What advance() would do, changing nothing.
Outcome dry_run_cleanup(const Job& job, const JobTree& tree, const Settings& settings, Surroundings& node);

// Whether the wait is for something that takes moments, so that it is worth trying again at once.
bool will_pass_soon(const Outcome& outcome);

}  // namespace cgreap
