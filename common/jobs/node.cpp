// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/jobs/node.h"

#include "common/base/error.h"
#include "common/base/format.h"
#include "common/state/plugin_lock.h"

namespace cgreap {

Node::Node(Config config)
    : config_(std::move(config)),
      state_(config_.settings.state_dir, config_.settings.node_name),
      store_(state_),
      history_(state_),
      job_locks_(state_),
      log_(open_log(config_)) {}

bool Node::try_to_store(const std::function<void()>& write) {
    try {
        write();
        return true;
    } catch (const Error& error) {
        if (!has_logged_state_trouble_) log_.error(fmt::format("{}; going on without it", error.what()));
        has_logged_state_trouble_ = true;
        return false;
    }
}

std::optional<EndedMark> Node::mark_of(const Job& job) const {
    if (own_epilog_ && is_own_job(job) && !own_epilog_->is_stored) return own_epilog_->mark;
    return job.files.mark ? store_.mark(job.name) : std::nullopt;
}

std::optional<Record> Node::record_of(const Job& job) const {
    return job.files.record ? store_.record(job.name) : std::nullopt;
}

// Only the plugin clears a mark for a new run, so without it a mark counts only for the worker that made it.
bool Node::trusts_mark(const Job& job, const EndedMark& mark) const {
    if (own_epilog_ && is_own_job(job) && own_epilog_->mark.at == mark.at) return true;
    const auto dir = config_.plugin ? state_.find_if_usable() : std::nullopt;
    if (!dir || dir->read_only()) return false;
    return job.files.record || slurmd_has_plugin(state_);
}

Evidence Node::probe(const Job& job) {
    Evidence evidence;
    evidence.mark = mark_of(job);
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
