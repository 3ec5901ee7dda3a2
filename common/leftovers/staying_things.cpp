// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/leftovers/staying_things.h"

#include <algorithm>

#include "common/leftovers/clean_dirs.h"
#include "common/leftovers/dead_mounts.h"
#include "common/leftovers/leftover_store.h"
#include "common/leftovers/rules.h"
#include "common/leftovers/shared_memory.h"
#include "common/leftovers/spared_users.h"
#include "common/leftovers/staying_reasons.h"
#include "common/leftovers/user_cleanup.h"
#include "common/node/local_node.h"
#include "common/pass/progress.h"
#include "common/slurm/cgroup_names.h"
#include "common/sys/child.h"
#include "common/sys/pidfd.h"

namespace cgreap {
namespace {

constexpr Duration kTimeToSearchForThings = 5s;
constexpr std::size_t kMostNamedOfEachKind = 64;
// A job's strays go on for a moment after its tasks have gone.
constexpr Duration kSlackAfterJob = 2s;

struct EndedRun {
    std::string job;
    Timestamp started;
    Timestamp ended;
};

std::optional<EndedRun> run_of(const Outcome& outcome) {
    if (!outcome.run_started) return std::nullopt;
    return EndedRun{outcome.job, *outcome.run_started, outcome.emptied.value_or(outcome.began) + kSlackAfterJob};
}

// The latest of the runs that were under way at that time. Empty if there is none.
std::string job_at(std::span<const EndedRun> runs, Time time, Duration precision = 0ms) {
    std::string job;
    for (const auto& run : runs) {
        if (run.started.wall <= time + precision && time <= run.ended.wall) job = run.job;
    }
    return job;
}

std::string job_at_start_of(std::span<const EndedRun> runs, Pid pid) {
    const auto started = read_start_time(pid);
    std::string job;
    for (const auto& run : runs) {
        if (started && run.started.uptime <= *started && *started <= run.ended.uptime) job = run.job;
    }
    return job;
}

// The things of one user.
class StayingSearch {
public:
    StayingSearch(LocalNode& node, Uid uid, std::span<const EndedRun> all_runs, std::span<const EndedRun> wanted_runs,
                  Deadline deadline)
        : settings_(node.settings()), ids_(uid, ""), runs_(wanted_runs), deadline_(deadline) {
        std::vector<Period> periods = UserStore(node.state()).periods(uid);
        user_.has_stored_periods = !periods.empty();
        for (const auto& run : all_runs) periods.push_back({run.started.wall, run.ended.wall});
        periods_ = joined(std::move(periods));
        user_.has_job = has_other_job(node, uid, std::nullopt);
        user_.is_dry_run = settings_.dry_run;
        proven_strays_ = strays_of_ended_jobs(node);
        if (const auto login = user_.has_job ? std::nullopt : find_login(ids_)) user_.login = read_process(*login);
        const auto error = failure_of([&] {
            cleaned_folders_ = folders_to_clean(settings_.clean_dirs, uid);
            user_.is_spared = is_spared(uid, settings_.spare_users);
        });
        user_.doubt = error.value_or("");
    }

    std::vector<Finding> run() {
        if (user_.login) add_processes();
        add_dead_mounts();
        add_sysv_objects();
        add_trees();
        return std::move(findings_);
    }

private:
    void add(FindingKind kind, const std::string& job, std::string_view thing, const StayingReason& reason,
             std::optional<Pid> pid = {}) {
        if (job.empty() || ++counts_[kind] > kMostNamedOfEachKind) return;
        // While the user has a job here, the thing may well be that job's.
        const Severity severity = reason.ends_by_itself || user_.has_job ? Severity::note : Severity::warning;
        findings_.push_back({kind, severity, job, pid, fmt::format("{} is from the time of job {}", thing, job),
                             "it stays because " + reason.text});
    }

    std::string_view missing_setting_for(std::string_view path) const {
        if (is_within(path, kPosixQueues)) return missing_setting_for_ipc();
        const auto has_path = [&](const std::string& folder) { return is_within(path, folder); };
        return std::ranges::any_of(cleaned_folders_, has_path) ? "" : "CleanDirs does not cover that place";
    }

    std::string_view missing_setting_for_ipc() const { return settings_.clean_ipc ? "" : "CleanIPC is off"; }

    // Empty if KillStrays ends the process when its time has come.
    std::string_view missing_setting_for_stray(const Stray& stray) const {
        if (settings_.kill_strays == StrayPolicy::no) return "KillStrays is off";
        if (!can_signal_pinned()) return "KillStrays cannot work on this kernel; see cgreap doctor";
        // A dry run does not store which strays it has proven.
        if (settings_.kill_strays == StrayPolicy::user || stray.is_proven || settings_.dry_run) return "";
        return "it has no trace of the job, and only KillStrays=user ends such a process";
    }

    void add_processes() {
        UserFacts user = user_;
        user.login.reset();
        for (const auto& stray : search_strays({.ids = ids_, .proven_before = proven_strays_})) {
            const Pid pid = stray.process.pid;
            add(FindingKind::left_process, job_at_start_of(runs_, pid), process_in_words(stray.process),
                why_it_stays(user, missing_setting_for_stray(stray)), pid);
        }
    }

    void add_dead_mounts() {
        const auto has_time = [&](const Mount&) { return !deadline_.passed(); };
        for (const auto& [mount, made, is_dead] : find_fuse_mounts(ids_.uid(), periods_, has_time)) {
            if (!is_dead) continue;
            add(FindingKind::left_mount, job_at(runs_, made),
                fmt::format("the FUSE mount {}, whose server is gone,", excerpt(mount.point, 200)),
                why_it_stays(user_, missing_setting_for(mount.point)));
        }
    }

    void add_sysv_objects() {
        for (const auto& object : ipc_objects_of(ids_.uid())) {
            add(FindingKind::left_ipc, job_at(runs_, object.changed, 1s), ipc_object_in_words(object),
                why_it_stays(user_, missing_setting_for_ipc()));
        }
    }

    std::vector<std::string> folders_to_search() const {
        const auto mounts = read_mounts(own_pid());
        std::set<std::string> folders(cleaned_folders_.begin(), cleaned_folders_.end());
        for (const char* usual : {"/dev/shm", "/tmp", "/var/tmp", kPosixQueues}) {
            std::string folder = resolve_local_links(usual, mounts);
            if (reason_against_folder(folder, {}, mounts).empty()) folders.insert(std::move(folder));
        }
        for (const auto& mount : mounts) {
            if (mount.type == "hugetlbfs") folders.insert(mount.point);
        }
        return {folders.begin(), folders.end()};
    }

    void add_trees() {
        const auto has_time = [&] { return !deadline_.passed(); };
        auto trees = find_trees(folders_to_search(),
                                {.ids = ids_, .periods = periods_, .gid = primary_group(), .keep_going = has_time})
                         .trees;
        std::ranges::stable_sort(trees, std::greater{}, &Tree::size);
        for (const auto& tree : trees) {
            if (counts_[FindingKind::left_file] >= kMostNamedOfEachKind) break;
            const std::string content =
                tree.files > 1 ? fmt::format("{} in {}", tree.size, counted(tree.files, "file")) : to_string(tree.size);
            add(tree.is_posix_queue() ? FindingKind::left_ipc : FindingKind::left_file,
                job_at(runs_, tree.made, tree.is_posix_queue() ? 1s : 0s),
                fmt::format("{} ({})", excerpt(tree.path(), 200), content),
                why_it_stays(user_, missing_setting_for(tree.path()), tree.obstacle, tree.used_by));
        }
    }

    Gid primary_group() const { return find_account(to_string(ids_.uid())).value_or(Account{.gid = Gid{65534}}).gid; }

    const Settings& settings_;
    UserIds ids_;
    std::span<const EndedRun> runs_;
    Deadline deadline_;
    std::vector<Period> periods_;
    UserFacts user_;
    std::set<ProcessKey> proven_strays_;
    std::vector<std::string> cleaned_folders_;
    std::map<FindingKind, std::size_t> counts_;
    std::vector<Finding> findings_;
};

// Nothing says which user has asked a root daemon for a container, so all that can be told is when it started.
std::vector<Finding> find_staying_containers(std::span<const EndedRun> runs) {
    std::map<std::string, std::map<Duration, Process>> containers;
    for (const auto& [pid, process] : running_processes()) {
        const auto memberships = read_memberships(pid);
        const std::string id = is_in_some_job(memberships) ? "" : container_of(memberships);
        if (!id.empty()) containers[id].emplace(read_start_time(pid).value_or(0ms), process);
    }
    std::vector<Finding> findings;
    for (const auto& [id, by_start] : containers) {
        const Process& first = by_start.begin()->second;
        const std::string job = job_at_start_of(runs, first.pid);
        if (job.empty()) continue;
        findings.push_back(
            {FindingKind::left_container, Severity::warning, job, first.pid,
             fmt::format("container {}, with {}, was started in the time of job {}", id, process_in_words(first), job),
             fmt::format("it stays because a root daemon runs it; if nobody needs it, run docker rm --force {}", id)});
    }
    return findings;
}

std::map<Uid, std::vector<EndedRun>> ended_runs_by_user(LocalNode& node) {
    std::vector<Outcome> outcomes = node.history().all();
    std::ranges::move(unfinished_outcomes(node), std::back_inserter(outcomes));
    std::map<Uid, std::vector<EndedRun>> by_user;
    for (const auto& outcome : outcomes) {
        const auto run = run_of(outcome);
        if (run && outcome.uid) by_user[*outcome.uid].push_back(*run);
    }
    return by_user;
}

Finding unfinished_search() {
    return {.kind = FindingKind::left_file,
            .severity = Severity::note,
            .text = fmt::format("the search for what jobs have left was stopped after {}, so there may be more",
                                format_duration(kTimeToSearchForThings))};
}

std::vector<Finding> search_for_staying_things(const Config& config, const Outcome* only_job) {
    const Deadline deadline(kTimeToSearchForThings);
    LocalNode node(config);
    std::vector<Finding> findings;
    std::vector<EndedRun> wanted_runs;
    for (const auto& [uid, runs] : ended_runs_by_user(node)) {
        if (only_job != nullptr && only_job->uid != uid) continue;
        std::vector<EndedRun> wanted = runs;
        if (only_job != nullptr) std::erase_if(wanted, [&](const EndedRun& run) { return run.job != only_job->job; });
        wanted_runs.insert(wanted_runs.end(), wanted.begin(), wanted.end());
        if (is_system_account(uid) || deadline.passed()) continue;
        std::ranges::move(StayingSearch(node, uid, runs, wanted, deadline).run(), std::back_inserter(findings));
    }
    if (deadline.passed()) findings.insert(findings.begin(), unfinished_search());
    if (!wanted_runs.empty()) std::ranges::move(find_staying_containers(wanted_runs), std::back_inserter(findings));
    return findings;
}

}  // namespace

std::vector<Finding> find_staying_things(const Config& config, const Outcome* only_job) {
    const auto search = [&] { return search_for_staying_things(config, only_job); };
    std::optional<std::vector<Finding>> findings;
    const auto error = failure_of([&] { findings = call_in_child(Deadline(kTimeToSearchForThings + 3s), search); });
    if (!error) return findings.value_or(std::vector{unfinished_search()});
    const std::string text = fmt::format("what jobs have left is unknown, because {}", *error);
    return {{.kind = FindingKind::left_file, .severity = Severity::note, .text = text}};
}

std::map<std::string, LeftoverCounts> jobs_with_leftovers(const Node& node) {
    std::map<std::string, LeftoverCounts> jobs;
    for (const auto& [job, list] : LeftoverStore(node.state()).all()) {
        const LeftoverCounts counts = still_there(list).counts;
        if (counts.has_any()) jobs.emplace(job, counts);
    }
    return jobs;
}

}  // namespace cgreap
