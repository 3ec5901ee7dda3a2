// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/job/node.h"

namespace cgreap {

namespace {

constexpr Duration kWaitForSlurmLock = 500ms;
// For more jobs than this, one request for all is the lighter load on the controller.
constexpr std::size_t kMostJobsAskedSingly = 8;

// Each job has the byte of its id. The last eight digits of a SLUID are enough to tell it from others.
off_t byte_of(std::string_view job) {
    if (const auto id = parse_number<JobId>(job)) return raw(*id);
    const auto digits = job.substr(job.size() - std::min<std::size_t>(job.size(), 8));
    return (off_t{1} << 32U) + parse_number<off_t>(digits, 36).value_or(0);
}

std::vector<std::string> sluids_of(const Job& job) {
    std::vector<std::string> sluids = job.record ? job.record->sluids : std::vector<std::string>{};
    if (job.mark && is_sluid(job.mark->sluid) && std::ranges::count(sluids, job.mark->sluid) == 0)
        sluids.push_back(job.mark->sluid);
    return sluids;
}

bool has_sluid(const Job& job) { return std::ranges::any_of(job.dirs, is_sluid, &JobDir::name); }

// Cores, not their threads.
std::size_t count_cores() {
    std::set<std::string> cores;
    for (const auto& file : expand_glob("/sys/devices/system/cpu/cpu[0-9]*/topology/thread_siblings_list"))
        cores.insert(read_file(file).value_or(""));
    return cores.size();
}

}  // namespace

Node::Node(Config config, std::unique_ptr<Layout> layout)
    : config_(std::move(config)),
      state_(config_.state()),
      history_(state_),
      job_claims_(state_, kJobsLock),
      log_(open_log(config_)),
      layout_(std::move(layout)),
      node_filter_(layout_->root_is_named(settings().node_name) ? settings().node_name : ""),
      sockets_(settings().spool_dir, node_filter_) {}

bool Node::try_to_store(const std::function<void()>& write, InDryRun in_dry_run) {
    if (settings().dry_run && in_dry_run == InDryRun::is_withheld) return false;
    const auto error = failure_of(write);
    if (error && !std::exchange(has_logged_state_trouble_, true)) log_.error(*error + "; going on without it");
    return !error;
}

bool Node::try_with_claim_on(const std::string& job, const std::function<void()>& work) {
    return job_claims_.try_with_claim(work, byte_of(job));
}

bool Node::is_claimed(const std::string& job) const { return job_claims_.is_claimed(byte_of(job)); }

void Node::read_run(Job& job) const {
    auto record = job.files.record ? state_.load(kRecordFile, job.name) : std::nullopt;
    job.record = record ? std::make_shared<const Record>(std::move(*record)) : nullptr;
    if (job.is_own()) return;
    const auto mark = job.files.mark ? state_.load(kMarkFile, job.name) : std::nullopt;
    job.mark = mark ? std::make_shared<const EndedMark>(*mark) : nullptr;
}

void Node::look_up(Job& job) {
    job.files = files_of(state_, job.name);
    read_run(job);
    if (job.id) job.dirs = find_dirs(job);
    if (!job.dirs.empty()) job.uid = job.dirs.front().user_dir;
}

Job Node::find_job(JobId id) {
    Job job{.name = to_string(id), .id = id};
    look_up(job);
    return job;
}

std::vector<Job> Node::stored_jobs() const {
    std::vector<Job> jobs;
    for (const auto& [name, files] : list_job_files(state_))
        read_run(jobs.emplace_back(Job{.name = name, .id = parse_number<JobId>(name), .files = files}));
    return jobs;
}

std::vector<JobDir> Node::find_dirs(const Job& job) const {
    return layout_->find_job_dirs(job.id.value_or(JobId{}), sluids_of(job));
}

std::vector<Job> Node::list_jobs() {
    auto dirs = layout_->list_job_dirs();
    const auto stored = stored_jobs();
    processes_.reset();
    stepds_.reset();
    std::map<std::string, JobId> ids;
    for (const auto& job : stored) {
        if (!job.id) continue;
        for (const auto& sluid : sluids_of(job)) ids[sluid] = *job.id;
    }
    const auto lacks_id = [&](const JobDir& dir) { return is_sluid(dir.name) && !ids.contains(dir.name); };
    if (std::ranges::any_of(dirs, lacks_id)) {
        for (const auto& stepd : stepds()) ids[stepd.sluid] = stepd.job;
    }
    return group_by_job(std::move(dirs), stored, ids);
}

std::unique_ptr<JobTree> Node::open_tree(const Job& job) {
    auto tree = layout_->open(job.dirs);
    // Another process may have renamed a directory since the listing, so "gone" has to be seen anew.
    if (tree->is_removed() && job.id && !job.dirs.empty()) return layout_->open(find_dirs(job));
    return tree;
}

std::optional<Uid> Node::user_of(const Job& job) const {
    if (job.uid) return job.uid;
    if (job.record) return job.record->run.uid;
    if (job.mark) return job.mark->uid;
    // v2 has no level for the user, so without a record only the tasks can tell.
    std::optional<Uid> uid;
    for (const Pid pid : layout_->open(job.dirs)->processes()) {
        if (const auto process = read_process(pid)) uid = process->uid;
        if (uid > kRoot) break;
    }
    return uid;
}

const ProcessTable& Node::processes() {
    if (!processes_) processes_ = read_process_table();
    return *processes_;
}

const std::vector<Stepd>& Node::stepds() {
    if (!stepds_) stepds_ = find_stepds(processes(), node_filter_);
    return *stepds_;
}

bool Node::has_any_stepd() {
    return !sockets_.listening_jobs().empty() || !find_stepds(read_process_table(), node_filter_).empty();
}

// With the plugin, a job that has neither a record nor a directory has had no step here.
bool Node::needs_search_for_stepds(const Job& job) const {
    return job.record ? !job.record->run.stepds_have_claims : !config_.plugin || !job.dirs.empty();
}

StepdProbe Node::probe_stepds(const Job& job) {
    const JobId id = job.id.value_or(JobId{});
    StepdProbe probe = sockets_.probe(id);
    if (!needs_search_for_stepds(job)) {
        const auto holder = holder_of_claim(state_, kStepdsLock, raw(id));
        if (holder && is_running_stepd(*holder)) probe.process = holder;
        return probe;
    }
    for (const auto& stepd : stepds()) {
        if (stepd.job == id && is_running_stepd(stepd.pid)) probe.process = stepd.pid;
    }
    return probe;
}

// Only the plugin clears a mark for a new run, so without it a mark counts only for the worker that made it.
bool Node::trusts_mark(const Job& job, const EndedMark& mark) const {
    if (job.is_own() && job.mark->at == mark.at) return true;
    if (!config_.plugin || !state_.can_be_written()) return false;
    return job.files.record || slurmd_has_plugin(state_);
}

Evidence Node::probe(const Job& job) {
    Evidence evidence;
    if (job.files.mark) evidence.mark = state_.load(kMarkFile, job.name);
    if (job.own_mark == OwnMark::unstored) evidence.mark = *job.mark;
    evidence.mark_is_trusted = evidence.mark && trusts_mark(job, *evidence.mark);
    const auto answer = controller_answers_.find(job.name);
    if (answer != controller_answers_.end()) evidence.controller = answer->second;
    // A SLUID is never used again, and one with a slurmstepd in its directory has been given its id.
    if (!job.id) return evidence;

    evidence.stepds = probe_stepds(job);
    // Only the plugin writes records, and so only with it can one appear after the listing.
    const auto record = job.files.record || config_.plugin ? state_.load(kRecordFile, job.name) : std::nullopt;
    if (record) evidence.run_started = record->run.started;
    return evidence;
}

void Node::ask_controller(std::span<const Job> jobs) {
    const Timestamp asked = now();
    const auto before =
        transformed(jobs, [&](const Job& job) { return job.id ? probe_sockets(*job.id) : StepdProbe{}; });
    const Allocations allocations = fetch_allocations(jobs);

    std::string doubtful_job;
    for (std::size_t i = 0; i < jobs.size(); ++i) {
        const bool is_here = jobs[i].is_among(allocations.here);
        // The job runs on some node, and with a wrong name this one would not know that it is meant.
        // The plugin stores a record under the name that slurmstepd has.
        const bool is_elsewhere = !is_here && jobs[i].is_among(allocations.elsewhere);
        if (is_elsewhere && !jobs[i].files.record && !is_node_name_confirmed(before[i])) {
            doubtful_job = jobs[i].name;
            continue;
        }
        controller_answers_[jobs[i].name] = {{asked, before[i].sockets}, is_here};
    }
    if (doubtful_job.empty()) return;
    throw Error("the controller has job {} on a node other than {}, and nothing confirms that name here; see NodeName",
                doubtful_job, settings().node_name);
}

std::optional<UsersJob> Node::job_at_controller(const Job& job, Uid uid) {
    const bool by_sluid = !job.id;
    const auto [entry, is_new] = jobs_of_users_.try_emplace({uid, by_sluid});
    auto& jobs = entry->second;
    if (is_new) jobs = controller_of(config_).jobs_of_user(uid, settings().node_name, by_sluid);
    const auto found = std::ranges::find_if(
        jobs, [&](const UsersJob& listed) { return by_sluid ? listed.sluid == job.name : listed.id == job.id; });
    return found == jobs.end() ? std::nullopt : std::optional(*found);
}

Allocations Node::fetch_allocations(std::span<const Job> jobs) {
    const bool with_sluids = std::ranges::any_of(jobs, has_sluid);
    std::vector<JobId> ids;
    for (const auto& job : jobs) append(ids, job.id);
    const Controller controller = controller_of(config_);
    if (ids.size() < jobs.size() || ids.size() > kMostJobsAskedSingly)
        return controller.all_allocations(settings().node_name, with_sluids);
    return controller.allocations_of(ids, settings().node_name, with_sluids);
}

bool Node::is_node_name_confirmed(const StepdProbe& stepds) {
    const std::set<std::string> only_this_name{settings().node_name};
    if (layout_->root_is_named(settings().node_name)) return true;
    if (!stepds.nodes.empty()) return stepds.nodes == only_this_name;
    const auto slurmds = find_slurmds();
    // The host may have been renamed since slurmd -Z took its name from it.
    const auto is_named_after_host = [](const Slurmd& slurmd) {
        return slurmd.dynamic != Slurmd::Dynamic::no && slurmd.node_name.empty();
    };
    if (std::ranges::any_of(slurmds, is_named_after_host)) return false;
    return node_names_of(slurmds, config_.slurm, names_of_this_host()) == only_this_name;
}

std::optional<SlurmLock> Node::try_lock_slurm(const Job& job) {
    // /proc must not be searched while steps wait for the lock.
    if (needs_search_for_stepds(job)) stepds();
    // After one wait in vain no more are made, or a sweep would wait for each of its jobs in turn.
    const Timestamp deadline = now() + (slurm_lock_was_stuck_ ? 0ms : kWaitForSlurmLock);
    auto lock = layout_->try_lock();
    while (!lock && now() < deadline) {
        sleep(5ms);
        lock = layout_->try_lock();
    }
    slurm_lock_was_stuck_ = !lock;
    return lock;
}

void Node::leave_slurms_cgroups() {
    if (!std::exchange(has_left_slurms_cgroups_, true)) layout_->move_self_to_top();
}

std::size_t Node::usable_cores() {
    if (usable_cores_) return *usable_cores_;
    const auto listed = config_.slurm.node_named(settings().node_name);
    usable_cores_ = listed && listed->cores ? *listed->cores : count_cores();
    return *usable_cores_;
}

std::vector<PresentJob> Node::present_jobs(Duration max_age) {
    if (present_jobs_seen_ && now() - *present_jobs_seen_ < max_age) return present_jobs_;
    present_jobs_seen_ = now();
    present_jobs_.clear();
    // A job has no socket between two steps, nor between its last step and its epilog.
    const std::set<JobId> listening = sockets_.listening_jobs();
    std::set<JobId> ids = listening;
    for (const auto& [name, files] : list_job_files(state_)) {
        const auto id = parse_number<JobId>(name);
        if (id && !files.has_cleanup()) ids.insert(*id);
    }
    for (const JobId id : ids) {
        const auto record = state_.load(kRecordFile, id);
        const bool is_known = record && listening.contains(id);
        const Job job = is_known ? Job{.uid = record->run.uid} : find_job(id);
        if (!listening.contains(id) && job.dirs.empty()) continue;
        const bool has_whole_node = record && record->run.allocated_cores >= std::max<std::size_t>(usable_cores(), 1);
        present_jobs_.push_back({id, user_of(job), has_whole_node});
    }
    return present_jobs_;
}

}  // namespace cgreap
