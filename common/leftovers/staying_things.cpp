// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/job/phrases.h"
#include "common/leftovers/leftovers.h"
#include "common/leftovers/user_cleanup.h"
#include "common/proc/services.h"
#include "common/settings/clean_dirs.h"
#include "common/settings/spared_users.h"

namespace cgreap {
namespace {

constexpr std::size_t kMostNamedOfEachKind = 64;
// A job's strays go on for a moment after its tasks have gone.
constexpr Duration kSlackAfterJob = 2s;

std::string obstacle_in_words(const Thing& thing) {
    switch (thing.obstacle) {
        case Obstacle::shared: return fmt::format("job {} of another user may write to it", thing.shared_with);
        case Obstacle::other_user: return "it is shared with another user, who has yet to leave the node";
        case Obstacle::linked: return "it shares a file with a tree that has to wait";
        case Obstacle::in_use:
            return thing.used_by == Pid{} ? "a process uses it" : fmt::format("process {} uses it", thing.used_by);
        case Obstacle::mount: return "something is mounted in it";
        case Obstacle::changing: return "the search could not see all that bears on it";
        case Obstacle::other_owner: return "it has files of another user in it";
        case Obstacle::outside_jobs: return "a part of it was made or written while its user had no job here";
        case Obstacle::vanished_file:
            return fmt::format("it may have the data of the older file {}, which has vanished or been replaced",
                               excerpt(*thing.vanished_file, 200));
        case Obstacle::holds_older_file: return "it holds a file that its user had before the latest jobs";
        case Obstacle::older_name: return "its name was there before the first step of its user's latest jobs";
        case Obstacle::workplace: return "that folder had files in it before its user's latest jobs";
        case Obstacle::unlisted: return "there is no list of what its user had before that job";
        case Obstacle::no_setting: return thing.is_ipc() ? "CleanIPC is off" : "CleanDirs does not cover that place";
        default: return "";
    }
}

std::set<std::string> usual_places_of_leftovers() {
    const auto mounts = read_mounts(own_pid());
    std::set<std::string> folders;
    for (const char* usual : {"/dev/shm", "/tmp", "/var/tmp", kPosixQueues}) {
        std::string folder = resolve_local_links(usual, mounts);
        if (reason_against_folder(folder, {}, mounts).empty()) folders.insert(std::move(folder));
    }
    for (const auto& mount : mounts) {
        if (mount.type == "hugetlbfs") folders.insert(mount.point);
    }
    return folders;
}

std::vector<Period> with_slack(std::vector<Period> periods) {
    for (auto& period : periods) period.end += kSlackAfterJob;
    return joined(std::move(periods));
}

// The things of one user.
class StayingSearch {
public:
    // `ended` are the user's runs that the node remembers, and `wanted` those of them that are asked about.
    StayingSearch(Node& node, Uid uid, const std::vector<Period>& ended, const std::vector<Period>& wanted)
        : node_(node),
          ids_(uid, ended.back().user),
          stay_(stay_of(node.state(), uid)),
          watch_(node.config(), uid, std::nullopt),
          has_job_(has_other_job(node, uid, std::nullopt)),
          periods_(stay_.periods),
          wanted_periods_(with_slack(wanted)) {
        append(periods_, ended);
        for (const auto& period : wanted) wanted_jobs_.insert(period.job);
        if (const auto pid = has_job_ ? std::nullopt : find_login(ids_, node.settings())) login_ = read_process(*pid);

        bool is_user_spared = false;
        reason_for_all_ =
            failure_of([&] { is_user_spared = is_spared(uid, ended.back().user, node.config()); }).value_or("");
        if (reason_for_all_.empty() && node.settings().dry_run) reason_for_all_ = "DryRun is on";
        if (is_user_spared) reason_for_all_ = "its user is SlurmUser or is in SpareUsers";
    }

    std::vector<Finding> run(Deadline deadline) {
        std::vector<Period> with_running = periods_;
        for (const auto& job : node_.stored_jobs()) {
            const bool is_running = job.record && job.record->run.uid == ids_.uid() && !job.files.has_cleanup();
            if (is_running) with_running.push_back({job.record->run.started.wall, Time::max(), job.name});
        }
        const Makers makers(node_.state(), with_running);
        if (login_ || has_job_) add_processes(makers);

        const Neighbours neighbours(node_, ids_.uid());
        InventoryRequest request{node_.settings(), node_.state(),        ids_,
                                 neighbours,       with_slack(periods_), stay_.left.value_or(wall_clock())};
        request.other_folders = usual_places_of_leftovers();
        request.keep_going = [&] { return !deadline.passed(); };
        Inventory inventory = take_inventory(request);
        std::ranges::stable_sort(inventory.things, std::greater{}, &Thing::size);
        for (const auto& thing : inventory.things) add_thing(thing, makers.job_of(thing));
        return std::move(findings_);
    }

private:
    struct Explained {
        std::string text;  // to follow "it stays because"
        bool ends_by_itself = false;
    };

    bool is_wanted(FindingKind kind, const std::string& job, Time made) {
        const bool is_of_wanted_job = job.empty() ? is_in_periods(made, wanted_periods_) : wanted_jobs_.contains(job);
        return is_of_wanted_job && ++counts_[kind] <= kMostNamedOfEachKind;
    }

    void add(FindingKind kind, const std::string& job, std::string_view thing, const Explained& reason,
             std::optional<Pid> pid = {}) {
        const std::string origin = job.empty()
                                       ? fmt::format("the time of the jobs of {}", escape(user_name(ids_.uid())))
                                       : fmt::format("the time of job {}", job);
        // While the user has a job here, the thing may well be that job's.
        const Severity severity = reason.ends_by_itself || has_job_ ? Severity::note : Severity::warning;
        findings_.push_back(
            {kind, severity, fmt::format("{} is from {}", thing, origin), "it stays because " + reason.text, job, pid});
    }

    // What keeps all the user's things, and otherwise the thing's own passing obstacle.
    Explained why_it_waits(const std::string& obstacle, bool waits_for_login) {
        if (!reason_for_all_.empty()) return {reason_for_all_};
        if (has_job_) return {"its user has another job on this node", true};
        if (login_ && waits_for_login)
            return {fmt::format("its user still has process {} ({}) here", login_->pid, escape(login_->command)), true};
        if (!obstacle.empty()) return {obstacle, true};
        if (stay_.periods.empty()) return {"it was changed just after the job, or its user has no right to remove it"};
        return {watch_.job_in_the_way().empty() ? "cgreap is still at work" : watch_.job_in_the_way(), true};
    }

    Explained why_stray_stays(const Stray& stray) {
        const Settings& settings = node_.settings();
        if (settings.kill_strays == StrayPolicy::no) return {"KillStrays is off"};
        if (!can_signal_pinned()) return {"KillStrays cannot work on this kernel; see cgreap doctor"};
        // A dry run does not store which strays it has proven.
        if (settings.kill_strays == StrayPolicy::job && !stray.is_proven && !settings.dry_run)
            return {"it has no trace of the job, and only KillStrays=user ends such a process"};
        return why_it_waits("", false);
    }

    void add_processes(const Makers& makers) {
        for (const auto& stray : search_strays({ids_, node_.settings(), std::nullopt, makers.proven_strays()})) {
            const std::string job = makers.job_of(stray);
            if ((has_job_ && !stray.is_proven) || !is_wanted(FindingKind::left_process, job, start_of(stray))) continue;
            add(FindingKind::left_process, job, process_in_words(stray.process), why_stray_stays(stray),
                stray.process.pid);
        }
    }

    void add_thing(const Thing& thing, const std::string& job) {
        const auto* const mount = std::get_if<FuseMount>(&thing.what);
        const FindingKind of_file = thing.is_ipc() ? FindingKind::left_ipc : FindingKind::left_file;
        const FindingKind kind = mount != nullptr ? FindingKind::left_mount : of_file;
        if ((mount != nullptr && !mount->is_dead) || !is_wanted(kind, job, thing.made)) return;

        std::string text = excerpt(thing.name(), 200);
        if (mount != nullptr) text = fmt::format("the FUSE mount {}, whose server is gone,", text);
        if (std::holds_alternative<Tree>(thing.what)) {
            const std::string count = thing.files > 1 ? " in " + counted(thing.files, "file") : "";
            text += fmt::format(" ({}{})", thing.size, count);
        }
        const std::string obstacle = obstacle_in_words(thing);
        const bool is_own_reason =
            thing.obstacle == Obstacle::no_setting || (lasts(thing.obstacle) && reason_for_all_.empty() && !has_job_);
        add(kind, job, text, is_own_reason ? Explained{obstacle} : why_it_waits(obstacle, true));
    }

    Node& node_;
    UserIds ids_;
    Stay stay_;
    UserWatch watch_;
    bool has_job_;
    std::vector<Period> periods_;
    std::vector<Period> wanted_periods_;
    std::set<std::string> wanted_jobs_;
    std::optional<Process> login_;
    std::string reason_for_all_;
    std::map<FindingKind, std::size_t> counts_;
    std::vector<Finding> findings_;
};

// Nothing says which user has asked a root daemon for a container, so all that can be told is when it started.
std::vector<Finding> find_staying_containers(const ProcessTable& processes, const std::vector<Period>& runs) {
    std::map<std::string, std::map<Duration, Process>> containers;
    for (const auto& [pid, process] : processes) {
        if (!process.has_memory) continue;
        const auto memberships = read_memberships(pid);
        const std::string id = is_in_some_job(memberships) ? "" : container_of(memberships);
        if (!id.empty()) containers[id].emplace(read_start_time(pid).value_or(0ms), process);
    }
    std::vector<Finding> findings;
    for (const auto& [id, by_start] : containers) {
        const Stray first{by_start.begin()->second, by_start.begin()->first};
        if (!is_in_periods(start_of(first), with_slack(runs))) continue;
        const std::string job = only_job_at(start_of(first), runs);
        Finding finding{.kind = FindingKind::left_container, .job = job, .pid = first.process.pid};
        finding.text =
            fmt::format("container {}, with {}, was started in the time of {}", id, process_in_words(first.process),
                        job.empty() ? "jobs that have ended" : "job " + job);
        finding.advice = "it stays because a root daemon runs it; if nobody needs it, run docker rm --force " + id;
        findings.push_back(finding);
    }
    return findings;
}

std::map<Uid, std::vector<Period>> ended_runs_by_user(Node& node) {
    std::vector<Outcome> outcomes = node.history().all();
    append(outcomes, unfinished_outcomes(node));
    std::map<Uid, std::vector<Period>> by_user;
    for (const auto& outcome : outcomes) {
        if (!outcome.run_started || !outcome.uid) continue;
        const Time end = outcome.emptied.value_or(outcome.began).wall;
        by_user[*outcome.uid].push_back({outcome.run_started->wall, end, outcome.job, outcome.user});
    }
    return by_user;
}

Finding unfinished_search() {
    return {FindingKind::left_file, Severity::note,
            "the search for what jobs have left ran out of time, so there may be more"};
}

std::vector<Finding> search_for_staying_things(Node& node, const Outcome* only_job, Deadline deadline) {
    std::vector<Finding> findings;
    std::vector<Period> wanted_runs;
    for (const auto& [uid, runs] : ended_runs_by_user(node)) {
        if (only_job != nullptr && only_job->uid != uid) continue;
        std::vector<Period> wanted = runs;
        if (only_job != nullptr) std::erase_if(wanted, [&](const Period& run) { return run.job != only_job->job; });
        append(wanted_runs, wanted);
        if (is_system_account(uid) || deadline.passed()) continue;
        append(findings, StayingSearch(node, uid, runs, wanted).run(deadline));
    }
    if (deadline.passed()) findings.insert(findings.begin(), unfinished_search());
    if (!wanted_runs.empty()) append(findings, find_staying_containers(node.processes(), wanted_runs));
    return findings;
}

}  // namespace

std::vector<Finding> find_staying_things(Config config, const Outcome* only_job, Duration longest) {
    config.settings.controller_timeout = std::min<Duration>(config.settings.controller_timeout, 3s);
    const auto search = [&](Node& node) { return search_for_staying_things(node, only_job, Deadline(longest)); };
    std::optional<std::vector<Finding>> findings;
    const auto error = failure_of([&] { findings = look_from_child(config, Deadline(longest + 3s), search); });
    if (error) return {{FindingKind::left_file, Severity::note, "what jobs have left is unknown, because " + *error}};
    return findings.value_or(std::vector{unfinished_search()});
}

}  // namespace cgreap
