// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/reap/reaper.h"
#include "common/reap/witness.h"

namespace cgreap {

// This compute node, as one look at it finds it. Making one changes nothing, and throws if it has no Slurm root.
class Node final : private Surroundings {
public:
    Node(Config config, Recollection& recollection);

    const Config& config() const { return config_; }
    const Settings& settings() const { return config_.settings; }
    const Layout& layout() const { return *layout_; }
    const StateDir& state() const { return state_; }
    JobStore store() const { return JobStore(state_); }
    Witness& witness() { return witness_; }
    Ledger& ledger() { return ledger_; }

    Verdict verdict(const Job& job) { return judge(witness_.probe(job)); }

    // One attempt at a job that is over, unless another worker is on it.
    Outcome reap(const Job& job);
    // The same, for the worker that has the job's mark locked.
    Outcome reap_own(const Job& job, const std::function<void()>& on_empty);
    Outcome dry_run(const Job& job);

    std::vector<StuckTask> examine(std::span<const Pid> pids) override;

private:
    Time now() override { return wall_clock(); }
    Evidence probe(const Job& job) override { return witness_.probe(job); }
    std::optional<SlurmLock> lock_slurm() override;
    bool includes_slurmstepd(std::span<const Pid> pids) override;
    std::vector<Process> describe(std::span<const Pid> pids) override;
    bool user_has_other_job(const Job& job, Uid uid) override { return witness_.user_has_other_job(job, uid); }
    NodeMemory node_memory() override { return read_node_memory(); }
    bool supervise(const std::function<void()>& work, const std::function<bool()>& keep_waiting) override;
    std::optional<Record> record(const Job& job) override;
    Outcome progress(const Job& job) override { return ledger_.progress(job); }
    void report(const Job& job, const Outcome& before, const Outcome& after, Time known_dead_at) override {
        ledger_.report(job, before, after, known_dead_at);
    }

    Config config_;
    std::unique_ptr<Layout> layout_;
    StateDir state_;
    Witness witness_;
    Ledger ledger_;
    bool slurm_lock_was_stuck_ = false;
};

// Looks at stuck tasks from a child process, since even /proc can block on one. Takes two seconds at most.
std::vector<StuckTask> examine_tasks(std::span<const Pid> pids);

}  // namespace cgreap
