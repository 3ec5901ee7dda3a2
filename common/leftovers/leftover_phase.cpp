// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/job/left_behind.h"
#include "common/job/log_lines.h"
#include "common/leftovers/leftovers.h"
#include "common/leftovers/user_cleanup.h"
#include "common/proc/services.h"
#include "common/settings/spared_users.h"
#include "common/slurm/gres.h"

namespace cgreap {
namespace {

constexpr std::size_t kMostNamedStrays = 64;
// For a node that is short of processes or memory. After this, the job's own cgroups go all the same.
constexpr Duration kLongestRetry = 1min;

// Stores which files and segments hold the job's memory, beside those of its listed processes that are still there.
void store_shared_memory(Pass& pass, Uid uid, LeftoverCounts& counts) {
    LeftoverList list = counts.has_any() ? leftovers_still_there(pass.node.state(), pass.job.name) : LeftoverList{};
    std::erase_if(list.items, [](const Leftover& item) { return !item.pid; });
    if (list.counts.is_cleaned) counts.strays = list.counts.strays;

    LeftoverList files;
    const auto error = failure_of([&] {
        const MemoryUsage usage = pass.tree.memory().value_or(MemoryUsage{});
        if (may_have_shared_memory(usage))
            files = find_shared_memory({uid, pass.outcome.user}, pass.tree.memory_cgroups(), usage);
    });
    if (error) pass.node.log().error("the files of job {} are not named, because {}", pass.job.name, *error);
    counts.files = files.counts.files;
    counts.bytes = files.counts.bytes;
    list.items.insert(list.items.begin(), files.items.begin(), files.items.end());
    list.counts = counts;
    list.counts.is_cleaned = true;
    if (counts.has_any()) pass.node.try_to_store([&] { store_leftovers(pass.node.state(), pass.job.name, list); });
}

// The leftovers of one job, in one pass.
class JobLeftovers {
public:
    JobLeftovers(Pass& pass, Uid uid, LeftoverCounts& counts) : pass_(pass), uid_(uid), counts_(counts) {}

    void handle() {
        const bool is_wanted = node_.settings().removes_leftovers() && !is_system_account(uid_);
        const auto started = start_of_run(is_wanted);
        if (!started) return;
        pass_.outcome.run_started = start_of_allocation(*started, is_wanted);
        spared_ = is_wanted ? ask_whether_spared() : Spared::yes;
        if (dry_run_) {
            for (const Pid pid : pass_.tree.processes()) would_be_killed_.insert(pid);
        }

        const auto id = job_id();
        try {
            if (id) handle_processes(*id, *started);
        } catch (const Error&) {
            // Without the period the follower would have nothing to take up.
            store_period(id);
            throw;
        }
        // The period ends only now, because the strays could write until they were killed.
        const Period period = store_period(id);
        // A sweep cleans up after the users when it has been through all their jobs.
        if (spared_ != Spared::no || !(dry_run_ || pass_.job.is_own())) return;
        const auto store_proofs = [&] { store_shared_memory(pass_, uid_, counts_); };
        const EndedJob ended_job{pass_.job.id, period, would_be_killed_, store_proofs};
        note_changes(clean_up_after_user(node_, uid_, ended_job).removed);
    }

private:
    // If it is unknown, the job's period is stored, and the follower asks again.
    enum class Spared { yes, no, unknown };

    Spared ask_whether_spared() {
        Spared spared = Spared::unknown;
        const auto error = failure_of(
            [&] { spared = is_spared(uid_, pass_.outcome.user, node_.config()) ? Spared::yes : Spared::no; });
        if (error) node_.log().error("the leftovers of job {} wait, because {}", pass_.job.name, *error);
        return spared;
    }

    Period store_period(std::optional<JobId> id) {
        const Time start = pass_.outcome.run_started.value_or(pass_.outcome.began).wall;
        Time end = std::min(node_.now(), latest_end()).wall;
        // Without an epilog the job may have ended long ago.
        if (!mark_ && spared_ != Spared::yes) end = std::min(end, last_sign_of_life());
        Period period{start, std::max(start, end), pass_.job.name, pass_.outcome.user};

        if (spared_ != Spared::yes) node_.try_to_store([&] { add_period(node_.state(), uid_, period); });
        const bool may_write = !dry_run_ || pass_.job.is_own();
        if (id && may_write && node_.settings().removes_files_or_ipc())
            node_.state().remove_if_possible(kArrivalStamp, arrival_of(uid_, *id));
        return period;
    }

    void note_changes(const LeftoverList& removed) {
        counts_.add_changes_of(removed.counts);
        append(pass_.outcome.would_go, removed.items);
    }

    std::optional<UsersJob> job_at_controller() const { return node_.job_at_controller(pass_.job, uid_); }

    // Without the plugin, only the controller knows the id of a job whose directory is named by its SLUID.
    std::optional<JobId> job_id() const {
        if (pass_.job.id) return pass_.job.id;
        const auto listed = job_at_controller();
        return listed ? std::optional(listed->id) : std::nullopt;
    }

    // A job that is known by its SLUID alone stays dead when it is requeued, but the new run has the same id.
    bool id_has_later_run() const {
        if (pass_.job.id) return false;
        Job later_run = pass_.job;
        later_run.id = job_id();
        return node_.probe_stepds(later_run).presence() != Presence::absent;
    }

    std::optional<Timestamp> start_of_run(bool may_ask_controller) {
        if (record_) return record_->run.started;
        auto started = mark_ ? mark_->job_started : std::nullopt;
        if (!started && may_ask_controller) started = job_at_controller().value_or(UsersJob{}).started;
        // A job that was requeued shows the start of its next run.
        if (!started || *started > pass_.outcome.began.wall) return std::nullopt;
        return Timestamp::estimate(*started);
    }

    // Without a step that lasts as long as the job, sbcast can send files before the run's first step.
    Timestamp start_of_allocation(Timestamp run_started, bool may_ask_controller) const {
        if (!record_ || record_->steps.empty() || record_->has_lasting_step()) return run_started;
        Time started = run_started.wall;
        if (mark_ && mark_->job_started) {
            started = *mark_->job_started;
        } else if (may_ask_controller) {
            failure_of([&] { started = job_at_controller().value_or(UsersJob{}).started.value_or(started); });
        }
        return started < run_started.wall ? Timestamp::estimate(started) : run_started;
    }

    // The job's tasks and strays go on for a moment after its epilog has begun, and fork while they are killed.
    Timestamp latest_end() const {
        const Timestamp end = mark_ ? std::min(node_.now(), mark_->at + node_.settings().timeout) : node_.now();
        return end + kTimeForStraysToDie;
    }

    // The files of the job's GPUs, but for those that another job may use too, as with shards and MIG.
    // Those of the node's other GPUs are put into `other_gpus`.
    std::map<dev_t, std::string> devices_of_job_alone(DeviceSet& other_gpus) const {
        const auto allowed = record_ ? allowed_devices(*record_) : std::nullopt;
        if (!record_ || !allowed || allowed->empty()) return {};
        // What slurmd tells the epilog is complete, and no user can change it.
        const std::size_t gpu_count =
            mark_ && !mark_->gpus.empty() ? split(mark_->gpus, ",").size() : count_gpus(*record_);
        GresDevices devices = find_gres_devices(node_.config().slurm, node_.settings().node_name);
        DeviceSet own = gpus_of_job(devices, *allowed, gpu_count).value_or(DeviceSet{});
        for (const auto& other : node_.present_jobs(0ms)) {
            if (other.id == pass_.job.id) continue;
            const auto of_other = allowed_devices(node_.state().load(kRecordFile, other.id).value_or(Record{}));
            if (!of_other) return {};
            for (const dev_t shared : *of_other) own.erase(shared);
        }
        for (const auto& gpu : devices.gpus)
            std::ranges::set_difference(gpu, own, std::inserter(other_gpus, other_gpus.end()));
        std::erase_if(devices.paths, [&](const auto& device) { return !own.contains(device.first); });
        return devices.paths;
    }

    void handle_processes(JobId job, Timestamp started) {
        JobTraces traces{.job = job, .began = started.uptime, .ended = latest_end().uptime};
        const auto devices = devices_of_job_alone(traces.other_gpus);
        // Without an epilog the job may have ended long ago, and others may have had its GPUs since.
        if (!mark_ && !devices.empty())
            traces.ended = std::min(traces.ended, Timestamp::estimate(last_sign_of_life()).uptime);
        for (const auto& [number, device] : devices) traces.devices.insert(number);
        for (const auto& step : record_ ? record_->steps : std::vector<Step>{}) {
            if (step.session) traces.session = step.session;
        }
        // Only a search of /proc finds the processes of subordinate ids, and that is made only if they may be killed.
        const bool kills_strays = node_.settings().kill_strays != StrayPolicy::no;
        const bool may_have_strays = kills_strays ? ids_.may_have_process() : may_have_process(uid_);
        if (!is_system_account(uid_) && may_have_strays) handle_strays(traces);
        if (dry_run_) return;
        report_device_holders(traces, devices);
        LeftoverList list{counts_, staying_processes_};
        list.counts.is_cleaned = true;
        if (counts_.has_any()) node_.try_to_store([&] { store_leftovers(node_.state(), pass_.job.name, list); });
    }

    // When a user's last session ends, logind can delete the shared memory of that user's jobs.
    bool would_logout_harm_job(UserWatch& watch) {
        if (!path_exists(fmt::format("/run/systemd/users/{}", uid_)) || !logind_removes_ipc().value_or(true))
            return false;
        return has_other_job(node_, uid_, pass_.job.id) || !watch.has_no_job();
    }

    void note_own_kills(std::span<const Stray> strays) {
        LeftoverList killed;
        const Period always{.end = Time::max(), .job = pass_.job.name};
        note_kills(node_, always, uid_, Makers(node_.state(), {always}), strays, killed);
        note_changes(killed);
        for (const auto& item : killed.items) would_be_killed_.insert(item.pid.value_or(Pid{}));
    }

    void handle_strays(JobTraces traces) {
        // The watch begins before the probe, so a new run of the job shows in one of the two.
        UserWatch watch(node_.config(), uid_, pass_.job.id);
        const bool kills = spared_ == Spared::no && node_.settings().kill_strays != StrayPolicy::no &&
                           !id_has_later_run() && !stop_unless_dead(pass_);
        // Without PrologFlags=Contain only the controller knows of an allocation that has no step yet.
        const auto may_have_unseen_job = [&] { return !node_.config().slurm.contains_jobs() && !watch.has_no_job(); };
        if (kills && !traces.devices.empty() && may_have_unseen_job()) traces.devices.clear();
        const bool spares_sessions = kills && would_logout_harm_job(watch);

        StraySearch search{.ids = ids_, .settings = node_.settings(), .traces = traces};
        // One that the user's other jobs may depend on waits for the last of them.
        search.must_go = [&](const Stray& stray) {
            const Pid pid = stray.process.pid;
            if (!kills || !stray.is_proven || may_serve_other_containers(pid)) return false;
            if (spares_sessions && is_in_login_session(read_memberships(pid))) return false;
            return !has_id_from_daemon(stray.process, ids_, traces.job);
        };
        search.may_kill = [&] { return !dry_run_ && !watch.has_started_step_of(traces.job); };
        std::vector<Stray> strays = search_strays(search);

        if (std::ranges::any_of(strays, &Stray::must_go)) note_own_kills(strays);
        std::erase_if(strays, [](const Stray& stray) { return !stray.is_proven || stray.was_killed; });
        counts_.strays = strays.size();
        keep_first(strays, kMostNamedStrays);
        append(staying_processes_, transformed(strays, leftover_of));
    }

    Time last_sign_of_life() const {
        if (const auto ended = job_at_controller().value_or(UsersJob{}).ended) return *ended + 1s;
        if (!record_ || record_->steps.empty()) return {};
        return record_->steps.back().forked.value_or(record_->run.started).wall;
    }

    void report_device_holders(const JobTraces& traces, const std::map<dev_t, std::string>& devices) {
        auto holders = find_holders_of(traces, node_.settings().device_daemons);
        keep_first(holders, kMostDetails);
        counts_.device_holders = holders.size();
        for (const auto& [holder, device] : holders) {
            node_.log().error(device_holder_line(pass_.outcome, holder.process, devices.at(device)));
            staying_processes_.push_back(leftover_of(holder));
            staying_processes_.back().kind = LeftoverKind::device_holder;
        }
    }

    Pass& pass_;
    Node& node_ = pass_.node;
    Uid uid_;
    UserIds ids_{uid_, pass_.outcome.user};
    bool dry_run_ = pass_.is_dry_run;
    std::shared_ptr<const Record> record_ = pass_.job.record;
    std::shared_ptr<const EndedMark> mark_ = pass_.job.mark;
    LeftoverCounts& counts_;
    Spared spared_ = Spared::unknown;
    std::set<Pid> would_be_killed_;
    std::vector<Leftover> staying_processes_;
};

// Without a record, only the job's tasks tell whose it was.
std::optional<Uid> user_of_dead_job(const Outcome& outcome) {
    if (outcome.uid || outcome.victims.empty()) return outcome.uid;
    const Uid first = outcome.victims.front().uid;
    const auto is_of_same_user = [&](const Process& victim) { return victim.uid == first; };
    return std::ranges::all_of(outcome.victims, is_of_same_user) ? std::optional(first) : std::nullopt;
}

}  // namespace

PhaseResult handle_leftovers(Pass& pass) {
    Outcome& outcome = pass.outcome;
    const auto uid = user_of_dead_job(outcome);
    if (!uid || (outcome.leftovers && outcome.leftovers->is_cleaned)) return std::nullopt;
    if (const auto stop = stop_unless_dead(pass)) return stop;
    // Trouble out here must not keep the job's own cgroups from going.
    try {
        JobLeftovers(pass, *uid, outcome.leftovers ? *outcome.leftovers : outcome.leftovers.emplace()).handle();
    } catch (const Error& error) {
        if (pass.is_dry_run) throw;
        const auto* const of_system = dynamic_cast<const SystemError*>(&error);
        const bool has_time = pass.node.now() - outcome.emptied.value_or(outcome.began) < kLongestRetry;
        if (of_system != nullptr && of_system->is_shortage() && has_time) return wait_for(Reason::leftovers, {}, 1s);
        pass.node.log().error("the leftovers of job {} stay for now, because {}", pass.job.name, error.what());
    }
    if (outcome.leftovers) outcome.leftovers->is_cleaned = true;
    return std::nullopt;
}

PhaseResult name_leftovers(Pass& pass) {
    Outcome& outcome = pass.outcome;
    const auto uid = user_of_dead_job(outcome);
    if (!uid || !outcome.leftovers || !outcome.leftovers->is_cleaned || outcome.leftovers->is_done) return std::nullopt;
    // What a dry run would have removed is still there, and would pass for what stays.
    if (pass.is_dry_run) return std::nullopt;
    outcome.leftovers->is_done = true;
    store_shared_memory(pass, *uid, *outcome.leftovers);
    return std::nullopt;
}

}  // namespace cgreap
