// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/reap/witness.h"

#include "common/base/error.h"
#include "common/slurm/cgroup_names.h"
#include "common/state/roles.h"

namespace cgreap {

Witness::Witness(const Config& config, const Layout& layout, const StateDir& state, const Recollection& recollection)
    : config_(config),
      layout_(layout),
      state_(state),
      store_(state),
      recollection_(recollection),
      node_filter_(layout.root_is_named(config.settings.node_name) ? config.settings.node_name : ""),
      sockets_(config.settings.spool_dir, node_filter_) {}

const std::vector<Stepd>& Witness::stepds() {
    if (!stepds_) stepds_ = find_stepds(node_filter_);
    return *stepds_;
}

void Witness::rescan() {
    stepds_.reset();
    running_by_user_.reset();
}

bool Witness::any_stepd() { return sockets_.any_listening() || !find_stepds(node_filter_).empty(); }

std::vector<std::string> Witness::sluids_of(const Job& job) const {
    std::vector<std::string> sluids;
    if (auto record = job.files.record ? store_.record(job.name) : std::nullopt) sluids = std::move(record->sluids);
    const OwnEpilog* own = recollection_.epilog_of(job);
    const auto mark = own != nullptr ? own->mark : job.files.mark ? store_.mark(job.name) : std::nullopt;
    if (mark && is_sluid(mark->sluid) && std::ranges::count(sluids, mark->sluid) == 0) sluids.push_back(mark->sluid);
    return sluids;
}

std::vector<Job> Witness::list_jobs() {
    auto dirs = layout_.list_job_dirs();
    const auto files = store_.list();
    rescan();
    std::map<std::string, JobId> ids;
    if (std::ranges::any_of(dirs, [](const JobDir& dir) { return is_sluid(dir.name); })) {
        for (const auto& [name, job_files] : files) {
            const auto id = parse_number<JobId>(name);
            if (!id) continue;
            for (const auto& sluid : sluids_of({.name = name, .files = job_files})) ids[sluid] = *id;
        }
        for (const auto& stepd : stepds()) ids[stepd.sluid] = stepd.job;
    }
    return group_by_job(std::move(dirs), files, ids);
}

Job Witness::find_job(JobId id) {
    Job job{.name = to_string(id), .id = id};
    job.files = store_.files_of(job.name);
    job.dirs = layout_.find_job_dirs(id, sluids_of(job));
    if (!job.dirs.empty()) job.uid = job.dirs.front().user_dir;
    return job;
}

bool Witness::trusts_mark(const Job& job) {
    const auto dir = config_.plugin ? state_.find_if_usable() : std::nullopt;
    return dir && !dir->read_only() && (job.files.record || slurmd_has_plugin(state_));
}

std::optional<Time> Witness::epilog_time(const Job& job) {
    const OwnEpilog* own = recollection_.epilog_of(job);
    if (own != nullptr && !own->mark_stored) return own->mark.at;
    const auto mark = job.files.mark ? store_.mark(job.name) : std::nullopt;
    if (!mark) return std::nullopt;
    return (own != nullptr && own->mark.at == mark->at) || trusts_mark(job) ? std::optional(mark->at) : std::nullopt;
}

std::optional<ControllerAnswer> Witness::controller_answer(const Job& job) const {
    if (!allocations_) return std::nullopt;
    const auto lists = [&](const auto& jobs) {
        return jobs.contains(job.name) ||
               std::ranges::any_of(job.dirs, [&](const JobDir& dir) { return jobs.contains(dir.name); });
    };
    if (lists(allocations_->here)) return ControllerAnswer{asked_, true};
    // The job runs on some node, and this one's name may be wrong.
    if (config_.node_name_is_guess && lists(allocations_->elsewhere)) return std::nullopt;
    return ControllerAnswer{asked_, false};
}

Evidence Witness::probe(const Job& job) {
    Evidence evidence{.stepd = Presence::absent, .epilog = epilog_time(job), .controller = controller_answer(job)};
    // A SLUID is never used again, and one with a slurmstepd in its directory has been given its id.
    if (!job.id) return evidence;

    const auto socket = sockets_.probe(*job.id);
    evidence.stepd = socket.listening;
    evidence.latest_start = socket.newest;
    const auto serves_job = [&](const Stepd& stepd) { return stepd.job == job.id && read_stepd(stepd.pid); };
    if (evidence.stepd != Presence::present && std::ranges::any_of(stepds(), serves_job))
        evidence.stepd = Presence::present;

    // Only the plugin writes records, and so only with it can one appear after the listing.
    if (const auto record = job.files.record || config_.plugin ? store_.record(job.name) : std::nullopt) {
        evidence.latest_start = std::max(evidence.latest_start, std::optional(record->run.started));
    }
    return evidence;
}

std::string Witness::ask_controller(bool with_sluids) {
    asked_ = wall_clock();
    allocations_.reset();
    try {
        allocations_ = controller_of(config_).all_allocations(config_.settings.node_name, with_sluids);
        return "";
    } catch (const Error& error) {
        return error.what();
    }
}

std::optional<Uid> Witness::user_of(const Job& job) const {
    if (job.uid) return job.uid;
    if (const auto record = job.files.record ? store_.record(job.name) : std::nullopt) return record->run.uid;
    if (const auto mark = job.files.mark ? store_.mark(job.name) : std::nullopt) return mark->uid;
    // v2 has no level for the user, so without a record only the tasks can tell.
    std::optional<Uid> uid;
    for (const Pid pid : layout_.open(job.dirs)->processes()) {
        const auto process = read_process(pid);
        if (process) uid = process->uid;
        if (uid > kRoot) break;
    }
    return uid;
}

bool Witness::user_has_other_job(const Job& job, Uid uid) {
    if (!running_by_user_) {
        running_by_user_.emplace();
        std::set<JobId> seen;
        for (const auto& stepd : stepds()) {
            if (!seen.insert(stepd.job).second) continue;
            Job running = find_job(stepd.job);
            if (running.dirs.empty()) running.dirs = layout_.find_job_dirs(stepd.job, {stepd.sluid});
            if (const auto user = user_of(running)) running_by_user_->emplace(*user, stepd.job);
        }
    }
    const auto [first, last] = running_by_user_->equal_range(uid);
    return std::any_of(first, last, [&](const auto& entry) { return entry.second != job.id; });
}

}  // namespace cgreap
