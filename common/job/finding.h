// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/proc/process.h"
#include "common/proc/stuck_task.h"

namespace cgreap {

// In rising order of urgency. `unknown` is for what could not be looked at.
CGREAP_NAMED_ENUM(Severity, ok, note, warning, unknown, critical)

// Those of `check` come first, up to `incomplete`. Then come those that only `why` has, and those of `doctor`.
CGREAP_NAMED_ENUM(FindingKind, stuck, escape, device_holder, leak, unrecorded, leftovers, full_filesystem, cgroup_ids,
                  memory, overdue_script, spare_users, incomplete, drained, controller, left_file, left_ipc, left_mount,
                  left_process, left_container, left_job_folder, spool_dir, state_dir, plugin_missing, no_slurm_root,
                  no_delegate, metrics_dir, outcome_program, dry_run, companion_missing, slurm_commands, plugin_release,
                  plugin_required, plugin_order, plugin_not_loaded, node_name, epilog_missing, run_in_job, not_enabled,
                  no_unkillable_program, no_health_check, timeout, no_cgroup_kill, no_memory_reclaim,
                  no_process_handles, no_prolog, settings, no_slurm_conf, no_cgroup_tracking, remove_ipc, clean_dirs,
                  job_dirs, epilog_drops_caches, epilog_kills_by_user)

// Something wrong with the node or the installation. Its texts are escaped already.
struct Finding {
    FindingKind kind = FindingKind::incomplete;
    Severity severity = Severity::warning;
    std::string text;
    std::string advice;
    std::string job;
    std::optional<Pid> pid;
    std::optional<StuckCause> cause;  // of a stuck job

    CGREAP_FIELDS(kind, severity, job, pid, text, advice, cause)
};

// "process 42 (python) of uid 1001", for a finding's text.
inline std::string process_in_words(const Process& process) {
    return fmt::format("process {} ({}) of uid {}", process.pid, escape(process.command), process.uid);
}

inline Severity worst_of(std::span<const Finding> findings) {
    Severity worst = Severity::ok;
    for (const auto& finding : findings) worst = std::max(worst, finding.severity);
    return worst;
}

}  // namespace cgreap
