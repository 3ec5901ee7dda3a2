// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/node/node.h"

namespace cgreap {

// The node that this process runs on.
class LocalNode final : public Node {
public:
    explicit LocalNode(Config config);

    const Layout& layout() const { return *layout_; }
    std::optional<NoSlurmRoot> missing_root() const override { return missing_root_; }

    // /proc is searched once for each listing of the jobs. A slurmstepd that starts later shows by its socket.
    const std::vector<Stepd>& stepds();
    bool has_any_stepd();
    std::optional<Uid> user_of(const Job& job) const;

    Timestamp now() override { return Timestamp::now(); }
    void sleep(Duration time) override;
    std::vector<Job> list_jobs() override;
    StepdProbe probe_sockets(JobId job) override { return sockets_.probe(job); }
    StepdProbe probe_stepds(JobId job) override;
    std::unique_ptr<JobTree> open_tree(const Job& job) override;
    void remove_empty_user_dirs() override { layout_->remove_empty_user_dirs(); }
    std::optional<SlurmLock> try_lock_slurm() override;
    std::vector<Pid> slurm_lock_holders() override { return layout_->lock_holders(); }
    std::optional<Pid> find_stepd_among(std::span<const Pid> pids) override;
    std::vector<Pid> dying_among(std::vector<Pid> pids) override;
    std::vector<Process> describe(std::span<const Pid> pids) override { return read_processes(pids); }
    std::vector<StuckTask> examine(std::span<const Pid> pids) override;
    std::vector<PresentJob> present_jobs(Duration max_age) override;
    std::optional<std::vector<OpenFileCache>> cache_in_open_files(const JobTree& tree) override;
    bool write_dirty_pages(Duration limit) override;
    NodeMemory node_memory() override;
    std::optional<MemoryUsage> memory_at_root() override { return layout_->memory_at_root(); }
    void reclaim_at_root(const KeepGoing& keep_going) override { layout_->reclaim_at_root(keep_going); }
    bool supervise(const std::function<void()>& work, const std::function<bool()>& keep_waiting,
                   bool yields_cpu) override;
    void leave_slurms_cgroups() override;
    void start_follower() override;
    void start_outcome_sender() override;

private:
    std::vector<JobDir> find_dirs(const Job& job) override;
    Allocations fetch_allocations(std::span<const Job> jobs) override;
    bool is_node_name_confirmed(const StepdProbe& stepds) override;

    std::unique_ptr<Layout> discover_layout();

    std::size_t usable_cores();

    std::optional<NoSlurmRoot> missing_root_;
    std::unique_ptr<Layout> layout_;
    std::string node_filter_;  // empty where no other slurmd can share the host
    StepdSockets sockets_;
    std::optional<std::vector<Stepd>> stepds_;
    bool slurm_lock_was_stuck_ = false;
    bool has_left_slurms_cgroups_ = false;
    std::optional<std::size_t> usable_cores_;
    std::vector<PresentJob> present_jobs_;
    std::optional<Timestamp> present_jobs_seen_;
    std::optional<std::vector<OpenFileCache>> open_file_cache_;
    Deadline open_file_cache_expiry_{0ms};
};

}  // namespace cgreap
