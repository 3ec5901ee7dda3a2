// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/node/node.h"

#include "common/base/error.h"
#include "common/base/format.h"
#include "common/record/plugin_claim.h"

namespace cgreap {

namespace {

// Each job has the byte of its id. The last eight digits of a SLUID are enough to tell it from others.
off_t byte_of(std::string_view job) {
    if (const auto id = parse_number<JobId>(job)) return raw(*id);
    const auto digits = job.substr(job.size() - std::min<std::size_t>(job.size(), 8));
    return (off_t{1} << 32U) + parse_number<off_t>(digits, 36).value_or(0);
}

}  // namespace

Node::Node(Config config)
    : config_(std::move(config)),
      state_(config_.settings.state_dir, config_.settings.node_name),
      store_(state_),
      history_(state_),
      job_claims_(state_, "jobs.lock"),
      log_(open_log(config_)) {}

bool Node::try_to_store(const std::function<void()>& write, InDryRun in_dry_run) {
    if (settings().dry_run && in_dry_run == InDryRun::is_withheld) return false;
    const auto error = failure_of(write);
    if (error && !std::exchange(has_logged_state_trouble_, true)) log_.error(*error + "; going on without it");
    return !error;
}

void Node::require_root() const {
    if (const auto error = missing_root()) throw NoSlurmRoot(*error);
}

bool Node::try_with_claim_on(const std::string& job, const std::function<void()>& work) {
    return job_claims_.try_with_claim(work, byte_of(job));
}

bool Node::is_claimed(const std::string& job) const { return job_claims_.is_claimed(byte_of(job)); }

void Node::read_run(Job& job) const {
    auto record = job.files.record ? store_.record(job.name) : std::nullopt;
    job.record = record ? std::make_shared<const Record>(std::move(*record)) : nullptr;
    if (job.is_own()) return;
    const auto mark = job.files.mark ? store_.mark(job.name) : std::nullopt;
    job.mark = mark ? std::make_shared<const EndedMark>(*mark) : nullptr;
}

void Node::look_up(Job& job) {
    job.files = store_.files_of(job.name);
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
    for (const auto& [name, files] : store_.list())
        read_run(jobs.emplace_back(Job{.name = name, .id = parse_number<JobId>(name), .files = files}));
    return jobs;
}

// Only the plugin clears a mark for a new run, so without it a mark counts only for the worker that made it.
bool Node::trusts_mark(const Job& job, const EndedMark& mark) const {
    if (job.is_own() && job.mark->at == mark.at) return true;
    const auto dir = config_.plugin ? state_.find_if_usable() : std::nullopt;
    if (!dir || dir->read_only()) return false;
    return job.files.record || slurmd_has_plugin(state_);
}

Evidence Node::probe(const Job& job) {
    Evidence evidence;
    if (job.files.mark) evidence.mark = store_.mark(job.name);
    if (job.own_mark == OwnMark::unstored) evidence.mark = *job.mark;
    evidence.mark_is_trusted = evidence.mark && trusts_mark(job, *evidence.mark);
    const auto answer = controller_answers_.find(job.name);
    if (answer != controller_answers_.end()) evidence.controller = answer->second;
    // A SLUID is never used again, and one with a slurmstepd in its directory has been given its id.
    if (!job.id) return evidence;

    evidence.stepds = probe_stepds(*job.id);
    // Only the plugin writes records, and so only with it can one appear after the listing.
    const auto record = job.files.record || config_.plugin ? store_.record(job.name) : std::nullopt;
    if (record) evidence.run_started = record->run.started;
    return evidence;
}

void Node::ask_controller(std::span<const Job> jobs) {
    const Timestamp asked = now();
    std::vector<StepdProbe> before;
    for (const auto& job : jobs) before.push_back(job.id ? probe_stepds(*job.id) : StepdProbe{});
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
    throw Error(fmt::format(
        "the controller has job {} on a node other than {}, and nothing confirms that name here; see NodeName",
        doubtful_job, settings().node_name));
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

}  // namespace cgreap
