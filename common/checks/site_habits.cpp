// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/checks/installation.h"
#include "common/settings/clean_dirs.h"
#include "common/settings/spared_users.h"
#include "common/slurm/daemons.h"

namespace cgreap {
namespace {

// Empty if the folder is of use.
std::string fault_of_folder(const std::string& folder, const std::set<std::string>& homes,
                            const std::vector<Mount>& mounts) {
    std::string reason = reason_against_folder(resolve_local_links(folder, mounts), homes, mounts);
    return reason.empty() && !path_exists(folder) ? "it does not exist" : reason;
}

std::vector<Finding> examine_folders(const Settings& settings) {
    const auto mounts = read_mounts(own_pid());
    const auto homes = settings.clean_dirs.empty() ? std::set<std::string>{} : homes_of(list_accounts(), mounts);
    std::vector<Finding> findings;
    for (const auto folder : split(settings.clean_dirs, ",")) {
        const std::string fault = fault_of_folder(std::string(folder), homes, mounts);
        if (fault.empty()) continue;
        findings.push_back({FindingKind::clean_dirs, Severity::warning,
                            fmt::format("{} is not cleaned, because {}", escape(folder), fault),
                            "name only scratch folders on this node's own disks or memory in CleanDirs"});
    }
    for (const auto pattern : split(settings.job_dirs, ",")) {
        const std::string fault = fault_of_folder(std::string(dir_name(pattern)), {}, mounts);
        if (fault.empty()) continue;
        findings.push_back({FindingKind::job_dirs, Severity::warning,
                            fmt::format("jobs get no folder in {}, because {}", escape(dir_name(pattern)), fault),
                            "put JobDirs into folders that exist on this node's own disks or memory"});
    }
    return findings;
}

// Without XDG_RUNTIME_DIR, rootless podman stores its first TMPDIR in the user's home, and wants that folder ever
// after.
std::optional<Finding> examine_tmp_dir_for_podman(const Settings& settings) {
    const std::string parent(dir_name(split_once(settings.job_dirs, ',').first));
    const bool has_podman = is_executable("/usr/bin/podman") || is_executable("/usr/local/bin/podman");
    const bool is_usable = !settings.job_dirs.empty() && fault_of_folder(parent, {}, read_mounts(own_pid())).empty();
    if (!has_podman || !is_usable || (Dir::open(parent).status().st_mode & S_IWOTH) != 0) return std::nullopt;
    return Finding{
        FindingKind::job_dirs, Severity::warning,
        fmt::format(
            "rootless podman keeps its first job's TMPDIR, and later fails because it cannot make that again in {}",
            escape(parent)),
        "give that folder the mode 1777, and name it in CleanDirs"};
}

// In a dry run the script's line still does the work.
Finding harmful_line(FindingKind kind, const std::string& text, const std::string& instead, const Settings& settings) {
    if (settings.dry_run) return {kind, Severity::note, text, "keep that line until DryRun is off; " + instead};
    return {kind, Severity::warning, text, "delete that line; " + instead};
}

std::vector<Finding> examine_epilog_scripts(const Config& config) {
    const Settings& settings = config.settings;
    std::string for_caches = "with Reclaim=always the ended job's cache is gone before the next job starts";
    if (settings.reclaim == ReclaimPolicy::always) for_caches = "Reclaim=always does its work";
    std::string for_kills = "KillStrays=job or KillStrays=user can take its place";
    if (settings.kill_strays != StrayPolicy::no) for_kills = "KillStrays does its work";

    std::vector<Finding> findings;
    for (const auto& line : epilog_script_lines(config.slurm)) {
        if (drops_caches(line.text)) {
            const std::string text =
                fmt::format("{} drops the page cache of the whole node, that of running jobs included", place_of(line));
            findings.push_back(harmful_line(FindingKind::epilog_drops_caches, text, for_caches, settings));
        }
        if (kills_by_user(line.text)) {
            const std::string text =
                fmt::format("{} kills by user, which can hit that user's other jobs and logins", place_of(line));
            findings.push_back(harmful_line(FindingKind::epilog_kills_by_user, text, for_kills, settings));
        }
    }
    return findings;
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
             "set ProctrackType=proctrack/cgroup and TaskPlugin=task/cgroup in slurm.conf"});
        if (config.settings.kill_strays == StrayPolicy::no)
            findings.back().advice += "; until then, set KillStrays=job";
    }
    // It is systemd's default, and harms only where users log in to nodes.
    if (logind_removes_ipc().value_or(false)) {
        findings.push_back(
            {FindingKind::remove_ipc, Severity::note,
             "logind has RemoveIPC=yes, so when a user logs out it deletes the shared memory of that user's "
             "running jobs",
             "set RemoveIPC=no in /etc/systemd/logind.conf, and run systemctl restart systemd-logind"});
    }
    append(findings, examine_folders(config.settings));
    append(findings, examine_tmp_dir_for_podman(config.settings));
    if (config.settings.needs_prolog() && !config.plugin && !hook_runs(config.slurm, "Prolog", "cgreap-prolog")) {
        findings.push_back({FindingKind::no_prolog, Severity::warning,
                            "CleanDirs, CleanIPC and JobDirs do nothing, because cgreap is not run before a job",
                            "enable the plugin, or run cgreap-prolog from Prolog= in slurm.conf"});
    }
    append(findings, examine_spare_users(config.settings));
    append(findings, examine_epilog_scripts(config));
    return findings;
}

}  // namespace cgreap
