// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/job/left_behind.h"
#include "common/job/phrases.h"
#include "common/leftovers/job_folders.h"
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

// With any other tmpfs on which a job has left shared memory.
std::set<std::string> places_to_search(const Store& state) {
    std::set<std::string> folders = usual_places_of_leftovers();
    const auto mounts = read_mounts(own_pid());
    for (const auto& [job, list] : stored_leftovers(state)) {
        for (const auto& item : list.items) {
            const auto mount = item.kind == LeftoverKind::file ? mount_of(mounts, item.name) : std::nullopt;
            if (mount && mount->point != "/" && is_reachable_tmpfs(*mount, mounts)) folders.insert(mount->point);
        }
    }
    return folders;
}

// Whether `cgreap clean --user` would pass over it too.
bool stops_clean(Obstacle obstacle) { return obstacle != Obstacle::none && obstacle <= Obstacle::other_owner; }

std::vector<Period> with_slack(std::vector<Period> periods) {
    for (auto& period : periods) period.end += kSlackAfterJob;
    return joined(std::move(periods));
}

// The things of one user.
class StayingSearch {
public:
    // `ended` are the user's runs that the node remembers, and `wanted` those of them that are asked about.
    StayingSearch(Node& node, const StayingQuery& query, Uid uid, const std::vector<Period>& ended,
                  const std::vector<Period>& wanted)
        : node_(node),
          query_(query),
          user_(is_real_name(ended.back().user) ? ended.back().user : user_name(uid)),
          wanted_(wanted),
          ids_(uid, ended.back().user),
          stay_(stay_of(node.state(), uid)),
          watch_(node.config(), uid, std::nullopt),
          has_job_(has_other_job(node, uid, std::nullopt)),
          periods_(stay_.periods),
          wanted_periods_(with_slack(wanted)) {
        append(periods_, ended);
        for (const auto& period : wanted) wanted_jobs_.insert(period.job);
        if (const auto pid = has_job_ ? std::nullopt : find_login(ids_, node.settings())) login_ = read_process(*pid);

        reason_for_all_ =
            failure_of([&] { is_user_spared_ = is_spared(uid, ended.back().user, node.config()); }).value_or("");
        if (reason_for_all_.empty() && node.settings().dry_run) reason_for_all_ = "DryRun is on";
        if (is_user_spared_) reason_for_all_ = "its user is SlurmUser or is in SpareUsers";
    }

    StayingThings run(Deadline deadline) {
        std::vector<Period> with_running = periods_;
        for (const auto& job : node_.stored_jobs()) {
            const bool is_running = job.record && job.record->run.uid == ids_.uid() && !job.files.has_cleanup();
            if (is_running) with_running.push_back({job.record->run.started.wall, Time::max(), job.name});
        }
        const Makers makers(node_.state(), with_running);
        if ((login_ || has_job_) && query_.paths.empty()) add_processes(makers);

        const Neighbours neighbours(node_, ids_.uid());
        InventoryRequest request{node_.settings(), node_.state(),        ids_,
                                 neighbours,       with_slack(periods_), stay_.left.value_or(wall_clock())};
        request.other_folders = places_to_search(node_.state());
        request.keep_going = [&] { return !deadline.passed(); };
        Inventory inventory = take_inventory(request);
        std::ranges::stable_sort(inventory.things, std::greater{}, &Thing::size);
        for (const auto& thing : inventory.things) add_thing(thing, makers.job_of(thing));
        StayingThings things{std::move(findings_)};
        for (auto& [key, group] : groups_) {
            const bool can_clean = !is_user_spared_ && (!group.folders.empty() || group.has_ipc);
            if (can_clean) group.sum.advice = advice_to_clean(node_.settings(), user_, group.folders, group.has_ipc);
            things.groups.push_back(std::move(group.sum));
        }
        return things;
    }

private:
    struct Explained {
        std::string text;  // to follow "it stays because"
        bool ends_by_itself = false;
        std::optional<JobId> kept_by;
    };

    struct Group {
        StayingGroup sum;
        // Where the things are that `cgreap clean` would remove.
        std::set<std::string> folders;
        bool has_ipc = false;
    };

    bool is_wanted(const std::string& job, Time made) const {
        return job.empty() ? is_in_periods(made, wanted_periods_) : wanted_jobs_.contains(job);
    }

    Group& group_for(bool is_process, const Explained& reason, const std::string& job, Time made,
                     const std::string& name) {
        const auto [entry, is_new] = groups_.try_emplace({is_process, reason.text});
        StayingGroup& sum = entry->second.sum;
        if (is_new) sum = {user_, {}, {}, 0, 0, name, reason.kept_by, reason.text};
        if (!job.empty()) sum.jobs.insert(job);
        // Each file of a large tree need not be compared with each job.
        const bool is_new_time = std::exchange(last_made_, made) != made || is_new;
        for (const auto& run : job.empty() && is_new_time ? std::span(wanted_) : std::span<const Period>{}) {
            if (is_in_periods(made, {&run, 1})) sum.jobs.insert(run.job);
        }
        // It was made just after a job.
        if (sum.jobs.empty()) sum.jobs.insert(only_job_at(made, wanted_periods_));
        return entry->second;
    }

    void add(FindingKind kind, const std::string& job, std::string_view thing, const Explained& reason,
             std::optional<Pid> pid = {}) {
        if (++counts_[kind] > kMostNamedOfEachKind) return;
        const std::string origin = job.empty() ? fmt::format("the time of the jobs of {}", escape(user_))
                                               : fmt::format("the time of job {}", job);
        // While the user has a job here, the thing may well be that job's.
        const Severity severity = reason.ends_by_itself || has_job_ ? Severity::note : Severity::warning;
        findings_.push_back(
            {kind, severity, fmt::format("{} is from {}", thing, origin), "it stays because " + reason.text, job, pid});
    }

    std::optional<JobId> job_of_user() {
        const auto jobs = node_.present_jobs(kLongestDuration);
        const auto found = std::ranges::find(jobs, ids_.uid(), &PresentJob::uid);
        return found == jobs.end() ? std::nullopt : std::optional(found->id);
    }

    // What keeps all the user's things, and otherwise the thing's own passing obstacle.
    Explained why_it_waits(const std::string& obstacle, bool waits_for_login) {
        if (!reason_for_all_.empty()) return {reason_for_all_};
        if (has_job_) return {"its user has another job on this node", true, job_of_user()};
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
            if ((has_job_ && !stray.is_proven) || !is_wanted(job, start_of(stray))) continue;
            const std::string name = process_in_words(stray.process);
            const Explained reason = why_stray_stays(stray);
            add(FindingKind::left_process, job, name, reason, stray.process.pid);
            ++group_for(true, reason, job, start_of(stray), name).sum.processes;
        }
    }

    void add_thing(const Thing& thing, const std::string& job) {
        const auto* const mount = std::get_if<FuseMount>(&thing.what);
        const FindingKind of_file = thing.is_ipc() ? FindingKind::left_ipc : FindingKind::left_file;
        const FindingKind kind = mount != nullptr ? FindingKind::left_mount : of_file;
        if ((mount != nullptr && !mount->is_dead) || !is_wanted(job, thing.made) || !query_.wants_path(thing.name()))
            return;

        std::string text = excerpt(thing.name(), 200);
        if (mount != nullptr) text = fmt::format("the FUSE mount {}, whose server is gone,", text);
        if (std::holds_alternative<Tree>(thing.what)) {
            const std::string count = thing.files > 1 ? " in " + counted(thing.files, "file") : "";
            text += fmt::format(" ({}{})", thing.size, count);
        }
        const std::string obstacle = thing.obstacle_in_words();
        const bool is_own_reason =
            thing.obstacle == Obstacle::no_setting || (lasts(thing.obstacle) && reason_for_all_.empty() && !has_job_);
        const Explained reason = is_own_reason ? Explained{obstacle} : why_it_waits(obstacle, true);
        add(kind, job, text, reason);

        Group& group = group_for(false, reason, job, thing.made, text);
        group.sum.size += thing.size;
        group.sum.files += std::max(thing.files, 1U);
        if (stops_clean(thing.obstacle) || mount != nullptr) return;
        if (thing.is_ipc()) {
            group.has_ipc = true;
        } else {
            group.folders.insert(std::get<Tree>(thing.what).parent->top);
        }
    }

    Node& node_;
    const StayingQuery& query_;
    std::string user_;
    const std::vector<Period>& wanted_;
    UserIds ids_;
    Stay stay_;
    UserWatch watch_;
    bool has_job_;
    std::vector<Period> periods_;
    std::vector<Period> wanted_periods_;
    std::set<std::string> wanted_jobs_;
    std::optional<Process> login_;
    bool is_user_spared_ = false;
    std::string reason_for_all_;
    std::map<FindingKind, std::size_t> counts_;
    std::vector<Finding> findings_;
    std::map<std::pair<bool, std::string>, Group> groups_;  // by whether they are processes, and by the reason
    Time last_made_;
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
    std::map<Uid, std::vector<Period>> by_user;
    for (const auto& outcome : remembered_outcomes(node)) {
        if (!outcome.run_started || !outcome.uid) continue;
        const Time end = outcome.emptied.value_or(outcome.began).wall;
        by_user[*outcome.uid].push_back({outcome.run_started->wall, end, outcome.job, outcome.user});
    }
    return by_user;
}

Finding unfinished_search() {
    return {FindingKind::incomplete, Severity::note,
            "the search for what jobs have left ran out of time, so there may be more"};
}

std::vector<Finding> find_staying_job_folders(const Config& config, const StayingQuery& query) {
    std::vector<Finding> findings;
    for (const auto& [id, folders] : stored_job_folders(config)) {
        const std::string job = to_string(id);
        const auto is_wanted = [&](const std::string& path) { return query.wants_path(path) && path_exists(path); };
        if (query.user.value_or(folders.uid) != folders.uid || (!query.job.empty() && query.job != job)) continue;
        const auto own = query.paths.empty() ? folders.of_run.end() : std::ranges::find_if(folders.of_run, is_wanted);
        if (own != folders.of_run.end())
            findings.push_back({FindingKind::left_job_folder, Severity::note,
                                fmt::format("{} is a folder of job {}, and goes with it", escape(*own), job), "", job});
        if (folders.obstacle.empty() || std::ranges::none_of(folders.ended, is_wanted)) continue;
        Finding finding{FindingKind::left_job_folder, folders.stays_for_good ? Severity::warning : Severity::note};
        finding.text =
            fmt::format("a folder of job {} of {} stays: {}", job, escape(user_name(folders.uid)), folders.obstacle);
        finding.advice =
            folders.stays_for_good ? "remove it by hand" : "nothing is needed, since it goes when that ends";
        finding.job = job;
        findings.push_back(finding);
    }
    return findings;
}

StayingThings search_for_staying_things(Node& node, const StayingQuery& query) {
    const Deadline deadline(query.longest);
    StayingThings all{find_staying_job_folders(node.config(), query)};
    std::vector<Period> wanted_runs;
    for (const auto& [uid, runs] : ended_runs_by_user(node)) {
        if (query.user.value_or(uid) != uid) continue;
        std::vector<Period> wanted = runs;
        if (!query.job.empty()) std::erase_if(wanted, [&](const Period& run) { return run.job != query.job; });
        append(wanted_runs, wanted);
        if (is_system_account(uid) || wanted.empty() || deadline.passed()) continue;
        StayingThings of_user = StayingSearch(node, query, uid, runs, wanted).run(deadline);
        append(all.findings, std::move(of_user.findings));
        append(all.groups, std::move(of_user.groups));
    }
    std::ranges::stable_sort(all.groups, std::greater{}, &StayingGroup::size);
    if (deadline.passed()) all.findings.insert(all.findings.begin(), unfinished_search());
    if (!wanted_runs.empty() && query.paths.empty())
        append(all.findings, find_staying_containers(node.processes(), wanted_runs));
    return all;
}

}  // namespace

bool StayingQuery::wants_path(std::string_view path) const {
    const auto overlaps = [&](const std::string& wanted) { return is_within(path, wanted) || is_within(wanted, path); };
    return paths.empty() || std::ranges::any_of(paths, overlaps);
}

StayingThings find_staying_things(Config config, const StayingQuery& query) {
    config.settings.controller_timeout = std::min<Duration>(config.settings.controller_timeout, 3s);
    const auto search = [&](Node& node) { return search_for_staying_things(node, query); };
    std::optional<StayingThings> things;
    const auto error = failure_of([&] { things = look_from_child(config, Deadline(query.longest + 3s), search); });
    if (error)
        return {{{FindingKind::incomplete, Severity::note, "what jobs have left is unknown, because " + *error}}};
    return things.value_or(StayingThings{{unfinished_search()}});
}

}  // namespace cgreap
