// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <functional>
#include <memory>

#include "common/jobs/job.h"
#include "common/jobs/verdict.h"
#include "common/proc/meminfo.h"
#include "common/settings/config.h"
#include "common/state/history.h"
#include "common/state/job_locks.h"
#include "common/state/user_store.h"

namespace cgreap {

// The epilog that this process was started for.
struct OwnEpilog {
    std::string job;
    EndedMark mark;
    bool is_stored = false;
};

// A job that has begun on the node, and whose epilog has not.
struct PresentJob {
    JobId id{};
    std::optional<Uid> uid;
    bool has_whole_node = false;
};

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
    LeftoverStore leftovers() const { return LeftoverStore(state_); }
    UserStore users() const { return UserStore(state_); }
    History& history() { return history_; }
    JobLocks& job_locks() { return job_locks_; }
    Log& log() { return log_; }

    // Trouble with StateDir stops nothing. It is logged once, and false is returned.
    bool try_to_store(const std::function<void()>& write);

    void set_own_epilog(OwnEpilog epilog) { own_epilog_ = std::move(epilog); }
    bool is_own_job(const Job& job) const { return own_epilog_ && own_epilog_->job == job.name; }
    std::optional<EndedMark> mark_of(const Job& job) const;
    std::optional<Record> record_of(const Job& job) const;

    Evidence probe(const Job& job);
    Verdict verdict(const Job& job) { return judge(probe(job)); }

    // Later probes use the answers. Throws if there is none for some job.
    void ask_controller(std::span<const Job> jobs);

    // What the controller remembers of a job that ran here. It is asked once for each user.
    // A job without an id is found by its SLUID.
    std::optional<UsersJob> job_at_controller(const Job& job, Uid uid);

    virtual Timestamp now() = 0;
    virtual void sleep(Duration time) = 0;

    // The jobs that have a directory or a state file.
    virtual std::vector<Job> list_jobs() = 0;
    virtual Job find_job(JobId id) = 0;
    virtual std::unique_ptr<JobTree> open_tree(const Job& job) = 0;
    virtual void remove_empty_user_dirs() = 0;

    // Tries for a moment, without blocking in the kernel.
    virtual std::optional<SlurmLock> try_lock_slurm() = 0;
    virtual std::vector<Pid> slurm_lock_holders() = 0;

    virtual std::optional<Pid> find_stepd_among(std::span<const Pid> pids) = 0;
    virtual std::vector<Process> describe(std::span<const Pid> pids) = 0;
    virtual std::vector<StuckTask> examine(std::span<const Pid> pids) = 0;
    // Finding them out disturbs each slurmstepd, so an answer of up to `max_age` is used again.
    virtual std::vector<PresentJob> present_jobs(Duration max_age) = 0;
    // How much of the tree's cache is of files that living processes have open. Nothing if that cannot be told now.
    virtual std::optional<Bytes> cache_in_open_files(const JobTree& tree) = 0;
    // Has every dirty page of the node written. False if that takes longer than the limit.
    virtual bool write_dirty_pages(Duration limit) = 0;
    virtual NodeMemory node_memory() = 0;

    // Runs `work` in a child, where it may hang without harm. False if `keep_waiting` gave up on it.
    virtual bool supervise(const std::function<void()>& work, const std::function<bool()>& keep_waiting,
                           bool yields_cpu) = 0;

    virtual void start_follower() = 0;
    virtual void start_outcome_sender() = 0;

private:
    virtual StepdProbe probe_stepds(JobId job) = 0;
    virtual Allocations fetch_allocations(std::span<const Job> jobs) = 0;
    // Whether something that Slurm has made or runs here shows that NodeName is this node's name.
    virtual bool is_node_name_confirmed(const StepdProbe& stepds) = 0;

    bool trusts_mark(const Job& job, const EndedMark& mark) const;

    Config config_;
    StateDir state_;
    JobStore store_;
    History history_;
    JobLocks job_locks_;
    Log log_;
    bool has_logged_state_trouble_ = false;
    std::optional<OwnEpilog> own_epilog_;
    std::map<std::string, ControllerAnswer> controller_answers_;
    // By user, and by whether SLUIDs were asked for.
    std::map<std::pair<Uid, bool>, std::vector<UsersJob>> jobs_of_users_;
};

}  // namespace cgreap
