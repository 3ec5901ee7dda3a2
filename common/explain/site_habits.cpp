// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/explain/site_habits.h"

#include "common/base/error.h"
#include "common/leftovers/removal.h"
#include "common/slurm/hooks.h"
#include "common/sys/child.h"

namespace cgreap {
namespace {

Finding habit(const char* kind, Severity severity, std::string text, std::string advice) {
    return {.kind = kind, .severity = severity, .text = std::move(text), .advice = std::move(advice)};
}

bool logind_removes_ipc() {
    try {
        return trim(run_command({"/bin/loginctl", "show-session", "-pRemoveIPC"}, {}, 5s)) == "RemoveIPC=yes";
    } catch (const Error&) {
        return false;
    }
}

}  // namespace

std::vector<Finding> examine_site_habits(const Config& config) {
    std::vector<Finding> findings;
    const std::string tracking = config.slurm.value("ProctrackType", "proctrack/cgroup");
    if (!contains(lower(tracking), "cgroup") && !contains(lower(tracking), "cray")) {
        findings.push_back(
            habit("no_cgroup_tracking", Severity::warning,
                  fmt::format("Slurm tracks jobs with {}, which loses a process that leaves its parent or its group",
                              escape(tracking)),
                  "set ProctrackType=proctrack/cgroup and TaskPlugin=task/cgroup in slurm.conf; until then, set "
                  "KillStrays=job"));
    }
    // It is systemd's default, and harms only where users log in to nodes.
    if (logind_removes_ipc()) {
        findings.push_back(
            habit("remove_ipc", Severity::note,
                  "logind has RemoveIPC=yes, so when a user logs out it deletes the shared memory of that user's "
                  "running jobs",
                  "set RemoveIPC=no in /etc/systemd/logind.conf, and run systemctl restart systemd-logind"));
    }
    for (const auto folder : split(config.settings.clean_dirs, ",")) {
        std::string reason = reason_against_folder(std::string(folder), read_mounts(own_pid()));
        if (reason.empty() && !path_exists(std::string(folder))) reason = "it does not exist";
        if (reason.empty()) continue;
        findings.push_back(habit("clean_dirs", Severity::warning,
                                 fmt::format("{} is not cleaned, because {}", escape(folder), reason),
                                 "name only folders on this node's own disks or memory in CleanDirs"));
    }
    for (const auto& line : epilog_script_lines(config.slurm)) {
        if (drops_caches(line.text)) {
            findings.push_back(habit(
                "epilog_drops_caches", Severity::warning,
                fmt::format("{} drops the page cache of the whole node, that of running jobs included", place_of(line)),
                "delete that line; with Reclaim=always the ended job's cache is gone before the next job starts"));
        }
        if (kills_by_user(line.text)) {
            findings.push_back(
                habit("epilog_kills_by_user", Severity::warning,
                      fmt::format("{} kills by user, which can hit that user's other jobs and logins", place_of(line)),
                      "delete that line, and set KillStrays=job or KillStrays=user"));
        }
    }
    return findings;
}

}  // namespace cgreap
