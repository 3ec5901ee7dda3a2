// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/reap/leftover_phase.h"

#include <algorithm>

#include "common/leftovers/removal.h"
#include "common/leftovers/rules.h"
#include "common/leftovers/shared_memory.h"
#include "common/leftovers/strays.h"
#include "common/reap/log_lines.h"
#include "common/reap/users.h"

namespace cgreap {
namespace {

constexpr Duration kLongestRemoval = 20s;
constexpr Duration kTimeForStraysToDie = 2s;
constexpr std::size_t kMostNamedStrays = 64;

Leftover leftover_of(const Stray& stray) {
    return {LeftoverKind::process,
            stray.process.command,
            {},
            stray.process.pid,
            static_cast<std::uint64_t>(stray.started.count())};
}

// The leftovers of one job, in one pass.
class JobLeftovers {
public:
    JobLeftovers(Pass& pass, Uid uid, bool dry_run)
        : pass_(pass),
          node_(pass.node),
          uid_(uid),
          dry_run_(dry_run),
          record_(node_.record_of(pass.job)),
          mark_(node_.mark_of(pass.job)),
          counts_(pass.outcome.leftovers ? *pass.outcome.leftovers : pass.outcome.leftovers.emplace()) {}

    // Returns false if the removal has to go on in another pass.
    bool handle() {
        const Settings& settings = node_.settings();
        may_remove_ = settings.removes_leftovers() && !is_user_spared(node_, uid_, pass_.outcome.user);
        if (may_remove_) watch_.emplace(node_.config(), uid_, pass_.job.id, has_other_job(node_, uid_, pass_.job.id));
        if (dry_run_) {
            for (const Pid pid : pass_.tree.processes()) would_be_killed_.insert(pid);
        }
        const auto started = start_of_run();
        if (const auto id = started ? job_id() : std::nullopt) handle_processes(*id, *started);
        if (started && watch_ && settings.removes_files_or_ipc() && !remove_files(*started, *watch_)) return false;
        if (!dry_run_) report_what_stays();
        return true;
    }

private:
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
        Job by_id;
        by_id.id = job_id();
        by_id.name = to_string(by_id.id.value_or(JobId{}));
        return node_.probe(by_id).stepds.presence() != Presence::absent;
    }

    std::optional<Timestamp> start_of_run() {
        if (record_) return record_->run.started;
        auto started = mark_ ? mark_->job_started : std::nullopt;
        if (!started && may_remove_) started = job_at_controller().value_or(UsersJob{}).started;
        // A job that was requeued shows the start of its next run.
        if (!started || *started > pass_.outcome.began.wall) return std::nullopt;
        return Timestamp::estimate(*started);
    }

    // The job's tasks and strays go on for a moment after its epilog has begun.
    Timestamp end_of_run() const {
        return mark_ ? std::min(node_.now(), mark_->at + node_.settings().timeout + kTimeForStraysToDie) : node_.now();
    }

    GresDevices devices_of_job_alone() const {
        // What slurmd tells the epilog is complete, and no user can change it.
        std::string list = mark_ ? mark_->gpus : "";
        for (const auto& step : record_&& list.empty() ? record_->steps : std::vector<Step>{})
            list += step.gpus.empty() ? "" : "," + step.gpus;
        if (list.empty()) return {};
        GresDevices devices = find_gres_devices(node_.config().slurm, node_.settings().node_name);
        std::set<dev_t> own = gpus_in_list(devices, list);
        for (const auto& other : node_.present_jobs(0ms)) {
            if (other.id == pass_.job.id) continue;
            for (const auto& step : node_.store().record(to_string(other.id)).value_or(Record{}).steps) {
                for (const dev_t shared : gpus_in_list(devices, step.gpus)) own.erase(shared);
            }
        }
        std::erase_if(devices, [&](const auto& device) { return !own.contains(device.first); });
        return devices;
    }

    bool may_kill(const Stray& stray, Timestamp ended) {
        const StrayPolicy policy = node_.settings().kill_strays;
        if (!watch_ || policy == StrayPolicy::no) return false;
        const bool goes_with_user = policy == StrayPolicy::user && stray.started <= ended.uptime;
        if (!stray.is_proven && !(goes_with_user && watch_->has_no_job() && !watch_->has_started_step())) return false;
        if (id_has_later_run()) return false;
        return dry_run_ || !stop_unless_dead(pass_);
    }

    void kill_or_plan(const Stray& stray) {
        if (dry_run_) {
            would_be_killed_.insert(stray.process.pid);
            pass_.outcome.would_go.push_back(leftover_of(stray));
        } else if (kill_stray(stray)) {
            node_.log().info(killed_stray_line(pass_.outcome, stray.process, stray.is_proven));
        } else {
            return;
        }
        ++counts_.killed_strays;
    }

    void handle_processes(JobId job, Timestamp started) {
        const GresDevices devices = devices_of_job_alone();
        JobTraces traces{.job = job, .uid = uid_, .began = started.uptime, .ended = end_of_run().uptime};
        for (const auto& [number, device] : devices) traces.devices.insert(number);
        for (const auto& step : record_ ? record_->steps : std::vector<Step>{}) {
            if (step.session) traces.session = step.session;
        }
        if (!is_system_account(uid_)) handle_strays(traces);
        if (!dry_run_) report_device_holders(traces, devices);
    }

    // A stray may fork while it is killed, so they are looked for again until none is left.
    void handle_strays(JobTraces traces) {
        std::set<Pid> tried;
        std::vector<Stray> strays;
        for (const Timestamp deadline = node_.now() + kTimeForStraysToDie;; node_.sleep(20ms)) {
            const Timestamp ended = end_of_run();
            traces.ended = ended.uptime;
            strays = find_strays(traces);
            bool any_must_go = false;
            for (const auto& stray : strays) {
                if (!may_kill(stray, ended)) continue;
                any_must_go = true;
                if (tried.insert(stray.process.pid).second) kill_or_plan(stray);
            }
            if (!any_must_go || dry_run_ || node_.now() >= deadline) break;
        }
        std::erase_if(strays, [&](const Stray& stray) {
            return !stray.is_proven || would_be_killed_.contains(stray.process.pid);
        });
        counts_.strays = strays.size();
        strays.resize(std::min(strays.size(), kMostNamedStrays));
        std::ranges::transform(strays, std::back_inserter(staying_processes_), leftover_of);
    }

    bool remove_files(Timestamp started, UserWatch& watch) {
        const Period run{started.wall, end_of_run().wall, record_ ? record_->run.older_ipc : "",
                         mark_ ? mark_->gid : std::nullopt};
        // Without an epilog the job may have ended long ago, and only its last step's time is certain.
        Period certain = run;
        if (!mark_) certain.end = std::max(run.start, std::min(run.end, last_sign_of_life()));

        RemovalTask task{uid_,
                         {run},
                         pass_.tree.memory_cgroups(),
                         with_period(node_.users().periods(uid_), certain),
                         dry_run_,
                         would_be_killed_,
                         kLongestRemoval};
        if (!dry_run_) node_.try_to_store([&] { node_.users().add_period(uid_, certain); });
        const Removal removal = remove_files_and_ipc(task, node_.settings(), watch);
        counts_.removed_files += removal.removed.counts.removed_files;
        counts_.removed_ipc += removal.removed.counts.removed_ipc;
        std::ranges::copy(removal.removed.items, std::back_inserter(pass_.outcome.would_go));
        if (!removal.error.empty()) throw Error(removal.error);
        if (dry_run_) return true;

        const bool is_complete = !removal.was_cut_short && !removal.something_waits;
        if (is_complete && !has_other_job(node_, uid_, pass_.job.id)) {
            node_.try_to_store([&] { node_.users().drop_periods(uid_, task.periods.back().end); });
        }
        // Another pass is of use only if this one has got somewhere, or had to give way to a new step.
        return !removal.was_cut_short || (!removal.removed.counts.has_changed_any() && !watch.has_started_step());
    }

    Time last_sign_of_life() const {
        if (const auto ended = job_at_controller().value_or(UsersJob{}).ended) return *ended + 1s;
        if (!record_ || record_->steps.empty()) return {};
        return record_->steps.back().forked.value_or(record_->run.started).wall;
    }

    void report_device_holders(const JobTraces& traces, const GresDevices& devices) {
        auto holders = find_holders_of(traces, node_.settings().device_daemons);
        holders.resize(std::min(holders.size(), kMostDetails));
        counts_.device_holders = holders.size();
        for (const auto& [holder, device] : holders) {
            node_.log().error(device_holder_line(pass_.outcome, holder.process, devices.at(device).path));
            staying_processes_.push_back(leftover_of(holder));
            staying_processes_.back().kind = LeftoverKind::device_holder;
        }
    }

    void report_what_stays() {
        const bool is_worth_a_search = may_have_shared_memory(pass_.tree.memory().value_or(MemoryUsage{}));
        LeftoverList list = is_worth_a_search ? find_shared_memory(uid_, pass_.tree.memory_cgroups()) : LeftoverList{};
        counts_.files = list.counts.files;
        counts_.bytes = list.counts.bytes;
        list.counts = counts_;
        std::ranges::move(staying_processes_, std::back_inserter(list.items));
        if (counts_.has_any()) node_.try_to_store([&] { node_.leftovers().save(pass_.job.name, list); });
    }

    Pass& pass_;
    Node& node_;
    Uid uid_;
    bool dry_run_;
    std::optional<Record> record_;
    std::optional<EndedMark> mark_;
    LeftoverCounts& counts_;
    bool may_remove_ = false;
    std::optional<UserWatch> watch_;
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
    if (!uid || (outcome.leftovers && outcome.leftovers->is_done)) return std::nullopt;
    if (const auto stop = stop_unless_dead(pass)) return stop;
    // Trouble out here must not keep the job's own cgroups from going.
    try {
        if (!JobLeftovers(pass, *uid, false).handle()) return wait_for(Reason::leftovers, {}, 0ms);
    } catch (const Error& error) {
        pass.node.log().error(fmt::format("the leftovers of job {} stay, because {}", pass.job.name, error.what()));
    }
    if (outcome.leftovers) outcome.leftovers->is_done = true;
    return std::nullopt;
}

void plan_leftovers(Pass& pass) {
    const auto uid = user_of_dead_job(pass.outcome);
    const bool is_done = pass.outcome.leftovers && pass.outcome.leftovers->is_done;
    if (uid && !is_done) JobLeftovers(pass, *uid, true).handle();
}

}  // namespace cgreap
