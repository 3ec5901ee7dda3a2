// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <functional>
#include <memory>

#include "common/node/job.h"
#include "common/node/verdict.h"
#include "common/outcome/history.h"
#include "common/proc/meminfo.h"
#include "common/proc/open_file_cache.h"
#include "common/settings/config.h"
#include "common/state/locks.h"

namespace cgreap {

// A job that has begun on the node, and whose epilog has not.
struct PresentJob {
    JobId id{};
    std::optional<Uid> uid;
    bool has_whole_node = false;
};

enum class InDryRun { is_withheld, goes_ahead };

// A compute node: its settings and stored state, and behind the virtual functions its kernel and Slurm.
// LocalNode is the real one, and the unit tests have a simulated one. Making one changes nothing.
class Node {
public:
    explicit Node(Config config);
    Node(const Node&) = delete;
    Node& operator=(const Node&) = delete;
    virtual ~Node() = default;

    const Config& config() const { return config_; }
    const Settings& settings() const { return config_.settings; }
    const StateDir& state() const { return state_; }
    const JobStore& store() const { return store_; }
    History& history() { return history_; }

    Log& log() { return log_; }

    // Trouble with StateDir stops nothing. It is logged once, and false is returned. A dry run returns false too.
    bool try_to_store(const std::function<void()>& write, InDryRun in_dry_run = InDryRun::is_withheld);

    // One process at a time works on a job. This calls `work`, unless another process has the job.
    bool try_with_claim_on(const std::string& job, const std::function<void()>& work);
    bool is_claimed(const std::string& job) const;

    Job find_job(JobId id);
    // Reads the job's run and finds its directories anew. An epilog's own job keeps its mark.
    void look_up(Job& job);
    // The jobs that have a state file, without their directories.
    std::vector<Job> stored_jobs() const;

    Evidence probe(const Job& job);
    Verdict verdict(const Job& job) { return judge(probe(job)); }

    // Later probes use the answers. Throws if there is none for some job.
    void ask_controller(std::span<const Job> jobs);

    // What the controller remembers of a job that ran here. It is asked once for each user.
    // A job without an id is found by its SLUID.
    std::optional<UsersJob> job_at_controller(const Job& job, Uid uid);

    // Without a Slurm root the node shows no cgroup. That is an error for whatever would call it clean.
    virtual std::optional<NoSlurmRoot> missing_root() const = 0;
    bool has_root() const { return !missing_root(); }
    void require_root() const;

    virtual Timestamp now() = 0;
    virtual void sleep(Duration time) = 0;

    // The jobs that have a directory or a state file.
    virtual std::vector<Job> list_jobs() = 0;
    // Only the second of these searches /proc, for a slurmstepd that has closed its socket.
    virtual StepdProbe probe_sockets(JobId job) = 0;
    virtual StepdProbe probe_stepds(JobId job) = 0;
    virtual std::unique_ptr<JobTree> open_tree(const Job& job) = 0;
    virtual void remove_empty_user_dirs() = 0;

    // Tries for a moment, without blocking in the kernel.
    virtual std::optional<SlurmLock> try_lock_slurm() = 0;
    virtual std::vector<Pid> slurm_lock_holders() = 0;

    virtual std::optional<Pid> find_stepd_among(std::span<const Pid> pids) = 0;
    // Those that were sent SIGKILL or have begun to exit.
    virtual std::vector<Pid> dying_among(std::vector<Pid> pids) = 0;
    virtual std::vector<Process> describe(std::span<const Pid> pids) = 0;
    virtual std::vector<StuckTask> examine(std::span<const Pid> pids) = 0;
    // Finding them out disturbs each slurmstepd, so an answer of up to `max_age` is used again.
    virtual std::vector<PresentJob> present_jobs(Duration max_age) = 0;
    // The tree's cache of files that living processes have open. Nothing if that cannot be told now.
    virtual std::optional<std::vector<OpenFileCache>> cache_in_open_files(const JobTree& tree) = 0;
    // Has every dirty page of the node written. False if that takes longer than the limit.
    virtual bool write_dirty_pages(Duration limit) = 0;
    virtual NodeMemory node_memory() = 0;
    // What is charged to Slurm's root and to all below it. A reclaim there reaches every job too, and can block.
    virtual std::optional<MemoryUsage> memory_at_root() = 0;
    virtual void reclaim_at_root(const KeepGoing& keep_going) = 0;

    // Runs `work` in a child, where it may hang without harm. False if `keep_waiting` gave up on it.
    virtual bool supervise(const std::function<void()>& work, const std::function<bool()>& keep_waiting,
                           bool yields_cpu) = 0;

    // Takes this process out of the cgroups in which Slurm has started it. Only the first call counts.
    virtual void leave_slurms_cgroups() = 0;

    virtual void start_follower() = 0;
    virtual void start_outcome_sender() = 0;

private:
    virtual std::vector<JobDir> find_dirs(const Job& job) = 0;
    virtual Allocations fetch_allocations(std::span<const Job> jobs) = 0;
    // Whether something that Slurm has made or runs here shows that NodeName is this node's name.
    virtual bool is_node_name_confirmed(const StepdProbe& stepds) = 0;

    void read_run(Job& job) const;
    bool trusts_mark(const Job& job, const EndedMark& mark) const;

    Config config_;
    StateDir state_;
    JobStore store_;
    History history_;
    Claims job_claims_;
    Log log_;
    bool has_logged_state_trouble_ = false;
    std::map<std::string, ControllerAnswer> controller_answers_;
    // By user, and by whether SLUIDs were asked for.
    std::map<std::pair<Uid, bool>, std::vector<UsersJob>> jobs_of_users_;
};

}  // namespace cgreap
