// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/checks/installation.h"
#include "common/settings/clean_dirs.h"
#include "common/settings/spared_users.h"
#include "common/slurm/daemons.h"

namespace cgreap {
namespace {

std::optional<Finding> examine_clean_dir(const std::string& folder, const std::set<std::string>& homes,
                                         const std::vector<Mount>& mounts) {
    std::string reason = reason_against_folder(resolve_local_links(folder, mounts), homes, mounts);
    if (reason.empty() && !path_exists(folder)) reason = "it does not exist";
    if (reason.empty()) return std::nullopt;
    return Finding{FindingKind::clean_dirs, Severity::warning,
                   fmt::format("{} is not cleaned, because {}", escape(folder), reason),
                   "name only scratch folders on this node's own disks or memory in CleanDirs"};
}

}  // namespace

std::optional<Finding> examine_spare_users(const Settings& settings) {
    std::vector<std::string> unknown;
    const auto error = failure_of([&] { unknown = look_up_spared_users(settings.spare_users).unknown_names; });
    if (!error && unknown.empty()) return std::nullopt;
    const std::string trouble =
        error.value_or("the name service does not know " + excerpt(join(unknown, " and "), 200));
    return Finding{
        FindingKind::spare_users, Severity::warning,
        fmt::format("SpareUsers may mean anybody, so nothing outside a job's cgroup is cleaned: {}", trouble),
        "correct or delete the name, or write the uid; a group is written as @name"};
}

std::vector<Finding> examine_site_habits(const Config& config) {
    std::vector<Finding> findings;
    const std::string tracking = config.slurm.value("ProctrackType", "proctrack/cgroup");
    if (!contains(lower(tracking), "cgroup") && !contains(lower(tracking), "cray")) {
        findings.push_back(
            {FindingKind::no_cgroup_tracking, Severity::warning,
             fmt::format("Slurm tracks jobs with {}, which loses a process that leaves its parent or its group",
                         escape(tracking)),
             "set ProctrackType=proctrack/cgroup and TaskPlugin=task/cgroup in slurm.conf; until then, set "
             "KillStrays=job"});
    }
    // It is systemd's default, and harms only where users log in to nodes.
    if (logind_removes_ipc().value_or(false)) {
        findings.push_back(
            {FindingKind::remove_ipc, Severity::note,
             "logind has RemoveIPC=yes, so when a user logs out it deletes the shared memory of that user's "
             "running jobs",
             "set RemoveIPC=no in /etc/systemd/logind.conf, and run systemctl restart systemd-logind"});
    }
    const auto mounts = read_mounts(own_pid());
    const auto homes = config.settings.clean_dirs.empty() ? std::set<std::string>{} : homes_of(list_accounts(), mounts);
    for (const auto folder : split(config.settings.clean_dirs, ","))
        append(findings, examine_clean_dir(std::string(folder), homes, mounts));
    if (config.settings.removes_files_or_ipc() && !config.plugin &&
        !hook_runs(config.slurm, "Prolog", "cgreap-prolog")) {
        findings.push_back({FindingKind::no_prolog, Severity::warning,
                            "CleanDirs and CleanIPC remove nothing, because nothing lists what a user had before a job",
                            "enable the plugin, or run cgreap-prolog from Prolog= in slurm.conf"});
    }
    append(findings, examine_spare_users(config.settings));
    for (const auto& line : epilog_script_lines(config.slurm)) {
        if (drops_caches(line.text)) {
            findings.push_back(
                {FindingKind::epilog_drops_caches, Severity::warning,
                 fmt::format("{} drops the page cache of the whole node, that of running jobs included",
                             place_of(line)),
                 "delete that line; with Reclaim=always the ended job's cache is gone before the next job starts"});
        }
        if (kills_by_user(line.text)) {
            findings.push_back(
                {FindingKind::epilog_kills_by_user, Severity::warning,
                 fmt::format("{} kills by user, which can hit that user's other jobs and logins", place_of(line)),
                 "delete that line, and set KillStrays=job or KillStrays=user"});
        }
    }
    return findings;
}

}  // namespace cgreap
