// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <thread>

#include "common/job/job.h"
#include "common/settings/config.h"
#include "common/slurm/daemons.h"
#include "common/state/history.h"
#include "common/state/locks.h"
#include "common/sys/child.h"

namespace cgreap {

// A job that has begun on the node, and whose epilog has not.
struct PresentJob {
    JobId id{};
    std::optional<Uid> uid;
    bool has_whole_node = false;
};

enum class InDryRun { is_withheld, goes_ahead };

// A compute node: its settings, its stored state, its cgroups and its Slurm. Making one changes nothing.
class Node {
public:
    explicit Node(const Config& config) : Node(config, Layout::discover(root_hints(config))) {}
    Node(Config config, std::unique_ptr<Layout> layout);
    virtual ~Node() = default;

    const Config& config() const { return config_; }
    const Settings& settings() const { return config_.settings; }
    const Store& state() const { return state_; }
    const Layout& layout() const { return *layout_; }
    History& history() { return history_; }
    Log& log() { return log_; }

    // Trouble with StateDir stops nothing. It is logged once, and false is returned. A dry run returns false too.
    bool try_to_store(const std::function<void()>& write, InDryRun in_dry_run = InDryRun::is_withheld);
    // One process at a time works on a job. This calls `work`, unless another process has the job.
    bool try_with_claim_on(const std::string& job, const std::function<void()>& work);
    bool is_claimed(const std::string& job) const;

    // The jobs that have a directory or a state file.
    std::vector<Job> list_jobs();
    // Only the latter, without their directories.
    std::vector<Job> stored_jobs() const;
    Job find_job(JobId id);
    // Reads the job's run and finds its directories anew. An epilog's own job keeps its mark.
    void look_up(Job& job);
    std::unique_ptr<JobTree> open_tree(const Job& job);
    std::optional<Uid> user_of(const Job& job) const;

    // /proc is read once for each listing of the jobs. A slurmstepd that starts later shows by its socket.
    const ProcessTable& processes();
    const std::vector<Stepd>& stepds();
    bool has_any_stepd();

    Evidence probe(const Job& job);
    Verdict verdict(const Job& job) { return judge(probe(job)); }
    // Later probes use the answers. Throws if there is none for some job.
    void ask_controller(std::span<const Job> jobs);
    // What the controller remembers of a job that ran here. It is asked once for each user.
    // A job without an id is found by its SLUID.
    std::optional<UsersJob> job_at_controller(const Job& job, Uid uid);

    // Tries for a moment, without blocking in the kernel. The job is the one that will be probed under the lock.
    std::optional<SlurmLock> try_lock_slurm(const Job& job);
    // Takes this process out of the cgroups in which Slurm has started it. Only the first call counts.
    void leave_slurms_cgroups();
    // Those that are dying, and still are after longer than an ordinary exit takes.
    std::vector<Pid> outliving_sigkill(std::vector<Pid> pids);

    // The unit tests simulate the rest, and the layout.

    virtual Timestamp now() { return Timestamp::now(); }
    virtual void sleep(Duration time) { std::this_thread::sleep_for(time); }
    // Only the second of these also finds a slurmstepd that has closed its socket.
    virtual StepdProbe probe_sockets(JobId job) { return sockets_.probe(job); }
    virtual StepdProbe probe_stepds(const Job& job);
    // Finding them out disturbs each slurmstepd, so an answer of up to `max_age` is used again.
    virtual std::vector<PresentJob> present_jobs(Duration max_age);
    // Those that were sent SIGKILL or have begun to exit.
    virtual std::vector<Pid> dying_among(std::vector<Pid> pids);
    // The node's cache of files that living processes have open. Nothing if that cannot be told now.
    virtual std::optional<std::vector<OpenFileCache>> cache_in_open_files();
    // Has every dirty page of the node written. False if that takes longer than the limit.
    virtual bool write_dirty_pages(Duration limit);
    virtual NodeMemory node_memory();
    // Runs `work` in a child, where it may hang without harm. False if `keep_waiting` gave up on it.
    virtual bool supervise(const std::function<void()>& work, const std::function<bool()>& keep_waiting,
                           bool yields_cpu);
    virtual void start_follower() { start_in_background(config_, {"sweep", "--follow"}); }

private:
    virtual Allocations fetch_allocations(std::span<const Job> jobs);

    std::vector<JobDir> find_dirs(const Job& job) const;
    bool needs_search_for_stepds(const Job& job) const;
    // Whether something that Slurm has made or runs here shows that NodeName is this node's name.
    bool is_node_name_confirmed(const StepdProbe& stepds);
    void read_run(Job& job) const;
    bool trusts_mark(const Job& job, const EndedMark& mark) const;
    std::size_t usable_cores();

    Config config_;
    Store state_;
    History history_;
    Claims job_claims_;
    Log log_;
    std::unique_ptr<Layout> layout_;
    std::string node_filter_;  // empty where no other slurmd can share the host
    StepdSockets sockets_;
    bool has_logged_state_trouble_ = false;
    bool slurm_lock_was_stuck_ = false;
    bool has_left_slurms_cgroups_ = false;

    // What is slow to find out.
    std::map<std::string, ControllerAnswer> controller_answers_;
    std::map<std::pair<Uid, bool>, std::vector<UsersJob>>
        jobs_of_users_;  // by user, and by whether SLUIDs were asked for
    std::optional<ProcessTable> processes_;
    std::optional<std::vector<Stepd>> stepds_;
    std::optional<std::size_t> usable_cores_;
    std::vector<PresentJob> present_jobs_;
    std::optional<Timestamp> present_jobs_seen_;
    std::optional<std::vector<OpenFileCache>> open_file_cache_;
    Deadline open_file_cache_expiry_{0ms};
};

// For a look that can block. A child has none of this process's descriptors, so `look` is given the node anew.
template <class Look>
auto look_from_child(const Config& config, Deadline deadline, const Look& look) {
    return call_in_child(deadline, [&] {
        Node node(config);
        return look(node);
    });
}

}  // namespace cgreap
