// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/node/local_node.h"

#include <fcntl.h>

#include <thread>

#include "common/base/format.h"
#include "common/node/stuck_tasks.h"
#include "common/proc/diagnosis.h"
#include "common/proc/open_file_cache.h"
#include "common/settings/background.h"
#include "common/slurm/cgroup_names.h"
#include "common/slurm/node_name.h"
#include "common/sys/child.h"
#include "common/sys/host.h"

namespace cgreap {
namespace {

constexpr Duration kWaitForSlurmLock = 500ms;

// For more jobs than this, one request for all is the lighter load on the controller.
constexpr std::size_t kMostJobsAskedSingly = 8;

constexpr Duration kTimeToLookAtOpenFiles = 5s;

// A child that is stuck in the kernel keeps its turn, so no more of its kind pile up behind it.
template <class Work>
auto call_alone(Node& node, const char* lock_name, Duration limit, const Work& work) {
    const auto work_in_turn = [&] {
        const auto turn = wait_for_turn(node.state(), lock_name, limit);
        if (!turn || !*turn) throw Error("another process is still at it, or StateDir cannot be written");
        return work();
    };
    std::optional<decltype(work())> answer;
    const auto error = failure_of([&] { answer = call_in_child(Deadline(limit), work_in_turn); });
    if (error) node.log().debug("lock={} error=\"{}\"", lock_name, *error);
    return answer;
}

// Asking the kernel costs more than the rest of a job's cleanup, so its answer is kept until the next boot.
bool cgroup_stats_catch_up(Node& node) {
    for (const auto& entry : Entry::decode(node.state().read("kernel").value_or(""))) {
        std::string boot;
        bool answer = false;
        entry.get("boot", boot).get("cgroup_stats_catch_up", answer);
        if (boot == boot_id()) return answer;
    }
    const bool answer = kernel_flushes_cgroup_stats();
    const std::string text = Entry("kernel").put("boot", boot_id()).put("cgroup_stats_catch_up", answer).encode();
    node.try_to_store([&] { replace_file(node.state().create(), "kernel", text); });
    return answer;
}

std::vector<std::string> sluids_of(const Job& job) {
    std::vector<std::string> sluids = job.record ? job.record->sluids : std::vector<std::string>{};
    if (job.mark && is_sluid(job.mark->sluid) && std::ranges::count(sluids, job.mark->sluid) == 0)
        sluids.push_back(job.mark->sluid);
    return sluids;
}

bool has_sluid(const Job& job) {
    return std::ranges::any_of(job.dirs, [](const JobDir& dir) { return is_sluid(dir.name); });
}

}  // namespace

LocalNode::LocalNode(Config config)
    : Node(std::move(config)),
      layout_(discover_layout()),
      node_filter_(layout_->root_is_named(settings().node_name) ? settings().node_name : ""),
      sockets_(settings().spool_dir, node_filter_) {}

std::unique_ptr<Layout> LocalNode::discover_layout() {
    try {
        return Layout::discover(root_hints(config()));
    } catch (const NoSlurmRoot& error) {
        missing_root_ = error;
        return empty_layout(root_hints(config()).mount);
    }
}

const std::vector<Stepd>& LocalNode::stepds() {
    if (!stepds_) stepds_ = find_stepds(node_filter_);
    return *stepds_;
}

bool LocalNode::has_any_stepd() { return !sockets_.listening_jobs().empty() || !find_stepds(node_filter_).empty(); }

void LocalNode::sleep(Duration time) { std::this_thread::sleep_for(time); }

std::vector<Job> LocalNode::list_jobs() {
    auto dirs = layout_->list_job_dirs();
    const auto stored = stored_jobs();
    stepds_.reset();
    std::map<std::string, JobId> ids;
    if (std::ranges::any_of(dirs, [](const JobDir& dir) { return is_sluid(dir.name); })) {
        for (const auto& job : stored) {
            if (!job.id) continue;
            for (const auto& sluid : sluids_of(job)) ids[sluid] = *job.id;
        }
        for (const auto& stepd : stepds()) ids[stepd.sluid] = stepd.job;
    }
    return group_by_job(std::move(dirs), stored, ids);
}

std::vector<JobDir> LocalNode::find_dirs(const Job& job) {
    return layout_->find_job_dirs(job.id.value_or(JobId{}), sluids_of(job));
}

std::unique_ptr<JobTree> LocalNode::open_tree(const Job& job) {
    auto tree = layout_->open(job.dirs);
    // Another process may have renamed a directory since the listing, so "gone" has to be seen anew.
    if (tree->is_removed() && job.id && !job.dirs.empty()) return layout_->open(find_dirs(job));
    return tree;
}

std::optional<SlurmLock> LocalNode::try_lock_slurm() {
    // The probe under the lock needs the slurmstepds, and /proc must not be searched while steps wait for the lock.
    stepds();
    // After one wait in vain no more are made, or a sweep would wait for each of its jobs in turn.
    const Deadline deadline(slurm_lock_was_stuck_ ? 0ms : kWaitForSlurmLock);
    auto lock = layout_->try_lock();
    while (!lock && !deadline.passed()) {
        sleep(5ms);
        lock = layout_->try_lock();
    }
    slurm_lock_was_stuck_ = !lock;
    return lock;
}

std::optional<Pid> LocalNode::find_stepd_among(std::span<const Pid> pids) {
    const auto found = std::ranges::find_if(pids, [](Pid pid) { return read_stepd(pid).has_value(); });
    return found == pids.end() ? std::nullopt : std::optional(*found);
}

std::vector<Pid> LocalNode::dying_among(std::vector<Pid> pids) {
    std::erase_if(pids, [](Pid pid) { return !is_dying(pid); });
    return pids;
}

std::vector<StuckTask> LocalNode::examine(std::span<const Pid> pids) {
    auto tasks = examine_tasks(pids);
    share_evidence(tasks);
    return tasks;
}

bool LocalNode::supervise(const std::function<void()>& work, const std::function<bool()>& keep_waiting,
                          bool yields_cpu) {
    const auto in_child = [&] {
        if (yields_cpu) yield_cpu_to_jobs();
        work();
    };
    return supervise_child(in_child, keep_waiting);
}

StepdProbe LocalNode::probe_stepds(JobId job) {
    StepdProbe probe = sockets_.probe(job);
    for (const auto& stepd : stepds()) {
        if (stepd.job == job && is_running_stepd(stepd.pid)) probe.process = stepd.pid;
    }
    return probe;
}

Allocations LocalNode::fetch_allocations(std::span<const Job> jobs) {
    const bool with_sluids = std::ranges::any_of(jobs, has_sluid);
    std::vector<JobId> ids;
    for (const auto& job : jobs) {
        if (job.id) ids.push_back(*job.id);
    }
    const Controller controller = controller_of(config());
    if (ids.size() < jobs.size() || ids.size() > kMostJobsAskedSingly)
        return controller.all_allocations(settings().node_name, with_sluids);
    return controller.allocations_of(ids, settings().node_name, with_sluids);
}

bool LocalNode::is_node_name_confirmed(const StepdProbe& stepds) {
    const std::set<std::string> only_this_name{settings().node_name};
    if (layout_->root_is_named(settings().node_name)) return true;
    if (!stepds.nodes.empty()) return stepds.nodes == only_this_name;
    const auto slurmds = find_slurmds();
    // The host may have been renamed since slurmd -Z took its name from it.
    const auto is_named_after_host = [](const Slurmd& slurmd) {
        return slurmd.dynamic != Slurmd::Dynamic::no && slurmd.node_name.empty();
    };
    if (std::ranges::any_of(slurmds, is_named_after_host)) return false;
    return node_names_of(slurmds, config().slurm, names_of_this_host()) == only_this_name;
}

std::optional<Uid> LocalNode::user_of(const Job& job) const {
    if (job.uid) return job.uid;
    if (job.record) return job.record->run.uid;
    if (job.mark) return job.mark->uid;
    // v2 has no level for the user, so without a record only the tasks can tell.
    std::optional<Uid> uid;
    for (const Pid pid : layout_->open(job.dirs)->processes()) {
        const auto process = read_process(pid);
        if (process) uid = process->uid;
        if (uid > kRoot) break;
    }
    return uid;
}

std::size_t LocalNode::usable_cores() {
    if (usable_cores_) return *usable_cores_;
    const auto listed = config().slurm.node_named(settings().node_name);
    usable_cores_ = listed && listed->cores ? *listed->cores : count_cores();
    return *usable_cores_;
}

std::vector<PresentJob> LocalNode::present_jobs(Duration max_age) {
    if (present_jobs_seen_ && now() - *present_jobs_seen_ < max_age) return present_jobs_;
    present_jobs_seen_ = now();
    present_jobs_.clear();
    // A job has no socket between two steps, nor between its last step and its epilog.
    const std::set<JobId> listening = sockets_.listening_jobs();
    std::set<JobId> ids = listening;
    for (const auto& [name, files] : store().list()) {
        const auto id = parse_number<JobId>(name);
        if (id && !files.has_cleanup()) ids.insert(*id);
    }
    for (const JobId id : ids) {
        const auto record = store().record(to_string(id));
        const bool is_known = record && listening.contains(id);
        const Job job = is_known ? Job{.uid = record->run.uid} : find_job(id);
        if (!listening.contains(id) && job.dirs.empty()) continue;
        const bool has_whole_node = record && record->run.allocated_cores >= std::max<std::size_t>(usable_cores(), 1);
        present_jobs_.push_back({id, user_of(job), has_whole_node});
    }
    return present_jobs_;
}

std::optional<std::vector<OpenFileCache>> LocalNode::cache_in_open_files(const JobTree& tree) {
    // One look serves all the jobs of a round.
    if (open_file_cache_expiry_.passed()) {
        open_file_cache_ = call_alone(*this, "open-files.lock", kTimeToLookAtOpenFiles, cache_of_open_files);
        open_file_cache_expiry_ = Deadline(1s);
    }
    if (!open_file_cache_) return std::nullopt;
    const std::set<CgroupId> cgroups = tree.memory_cgroups();
    std::vector<OpenFileCache> of_tree;
    for (const auto& file : *open_file_cache_) {
        if (cgroups.contains(file.cgroup)) of_tree.push_back(file);
    }
    return of_tree;
}

bool LocalNode::write_dirty_pages(Duration limit) {
    const auto sync_all = [] {
        ::sync();
        return true;
    };
    return call_alone(*this, "sync.lock", limit, sync_all).has_value();
}

NodeMemory LocalNode::node_memory() {
    NodeMemory memory = read_node_memory();
    // Only v1's reclaim can hang on pages that the statistics hide.
    if (layout_->version() == CgroupVersion::v1) memory.cgroup_stats_catch_up = cgroup_stats_catch_up(*this);
    return memory;
}

void LocalNode::leave_slurms_cgroups() {
    if (!std::exchange(has_left_slurms_cgroups_, true)) layout_->move_self_to_top();
}

void LocalNode::start_follower() { start_in_background(config(), read_program_path(own_pid()), {"sweep", "--follow"}); }

void LocalNode::start_outcome_sender() {
    start_in_background(
        config(), read_program_path(own_pid()),
        {"send-outcomes", "-oOutcomeProgram=" + settings().outcome_program, "-oStateDir=" + settings().state_dir});
}

}  // namespace cgreap
