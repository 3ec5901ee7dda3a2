// SPDX-License-Identifier: GPL-2.0-or-later
#include <sys/prctl.h>

#include <csignal>

#include "common/leftovers/job_folders.h"
#include "common/leftovers/older_things.h"
#include "common/proc/services.h"
#include "epilog/options.h"

namespace cgreap {
namespace {

void log_missing_list(const Config& config, const ArrivingJob& job, std::string_view reason) {
    open_log(config).error("the files of job {} will stay, because {}", job.id, reason);
}

// Runs in a child. Its troubles go to the log.
bool list_for_job(const Invocation& invocation, const ArrivingJob& job) {
    // A list that is finished after the job's tasks have started would be wrong.
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    // Listing harms nothing, and a wrong setting may be corrected before the job ends.
    const Config config = load_usable_config(invocation);
    if (!config.settings.needs_prolog() || is_system_account(job.uid)) return false;

    const auto error = failure_of([&] {
        if (config.slurm.has_job_namespaces()) leave_mount_namespace();
        Node node(config);
        // In the job's cgroup, a wait for a stalled disk would keep the job from ending.
        if (is_in_some_job(read_memberships(own_pid()))) node.leave_slurms_cgroups();
        // Beside the plugin, Prolog= comes too early to know whether the job has run here before.
        const bool plugin_comes_later = config.plugin && !environment_value("SLURM_SCRIPT_CONTEXT").empty();
        if (!plugin_comes_later) make_job_folders(node, job);
        if (config.settings.removes_files_or_ipc()) note_arrival(node, job);
    });
    if (error) log_missing_list(config, job, *error);
    return !error;
}

int run_prolog_hook(const Options& options) {
    const auto id = parse_number<JobId>(environment_value("SLURM_JOB_ID"));
    const auto uid = parse_number<Uid>(environment_value("SLURM_JOB_UID"));
    const auto gid = parse_number<Gid>(environment_value("SLURM_JOB_GID"));
    if (!id || !uid || !gid) throw Error("the job's variables are not set; cgreap-prolog is only for Prolog=");

    const ArrivingJob job{*id, *uid, *gid};
    const auto list = [&] { return list_for_job(options.invocation, job); };
    if (call_in_child(Deadline(kTimeToListOlderThings + 500ms), list).has_value()) return kAllWell;

    // The log may be on the same stalled disk.
    call_in_child(Deadline(500ms), [&] {
        log_missing_list(load_usable_config(options.invocation), job,
                         "the making of its folders or the search for its user's older files has stalled");
        return true;
    });
    return kAllWell;
}

}  // namespace

const Command kPrologCommand{
    .name = "cgreap-prolog",
    .help = R"(Usage: cgreap-prolog
Makes a starting job's JobDirs, and lists what its user has on the node, so that CleanDirs and
CleanIPC leave that alone.
The plugin runs it. Without the plugin it is for Prolog= in slurm.conf, or a line in a site's prolog.
It returns within five seconds, and always exits with 0.
)",
    .failure_status = kAllWell,  // any other would drain the node
    .run = run_prolog_hook,
};

}  // namespace cgreap
