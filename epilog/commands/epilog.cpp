// SPDX-License-Identifier: GPL-2.0-or-later
#include <fcntl.h>

#include "common/cleanup/cleanup.h"
#include "common/job/log_lines.h"
#include "common/proc/services.h"
#include "common/sys/time_text.h"
#include "epilog/options.h"

namespace cgreap {
namespace {

// Even with Timeout=0, Slurm waits up to this long for the worker to start and to leave the job's cgroup.
constexpr Duration kTimeToStartWorker = 3s;

// What slurmd tells an epilog.
struct JobEnd {
    JobId job{};
    EndedMark mark;
    bool from_plugin = false;
};

JobEnd job_end_from_environment() {
    const auto job = parse_number<JobId>(environment_value("SLURM_JOB_ID"));
    if (!job) throw Error("SLURM_JOB_ID is not set; slurmd runs cgreap-epilog, and people run cgreap sweep");
    // The same variable is set in a job, in a prolog and on the controller, where the job is not over here.
    if (environment_value("SLURM_SCRIPT_CONTEXT") != "epilog_slurmd") {
        throw Error("SLURM_SCRIPT_CONTEXT is not epilog_slurmd; cgreap-epilog is only for Epilog=");
    }
    JobEnd end{.job = *job};
    end.mark.at = Timestamp::now();
    end.mark.restarts = parse_number<std::uint32_t>(environment_value("SLURM_JOB_RESTART_COUNT"));
    end.mark.uid = parse_number<Uid>(environment_value("SLURM_JOB_UID"));
    end.mark.user = environment_value("SLURM_JOB_USER");
    end.mark.sluid = environment_value("SLURM_JOB_SLUID");
    end.mark.job_started = parse_epoch_seconds(environment_value("SLURM_JOB_START_TIME"));
    end.mark.gpus = environment_value("SLURM_JOB_GPUS");
    return end;
}

// slurmd calls the plugin's epilog before Epilog=, which has then had all the time there is.
bool plugin_went_first(const Node& node, const JobEnd& end) {
    if (end.from_plugin || !node.config().plugin || node.config().slurm.epilog_runs_in_job()) return false;
    return !node.state().find_if_usable() || slurmd_has_plugin(node.state());
}

// What the plugin's epilog has not taken up, as when it could not store its mark.
bool is_left_for_second_epilog(Node& node, JobId id) {
    const Job job = node.find_job(id);
    if (job.files.mark || job.dirs.empty() || node.settings().dry_run) return false;
    // A site's script may have hung for so long that this is the epilog of an earlier run.
    return !job.record || job.record->run.restarts == 0;
}

void work_on(Node& node, const JobEnd& end, Handover& handover) {
    const Timestamp deadline = end.mark.at + longest_wait_for_worker(node.config());
    const bool is_second = plugin_went_first(node, end);
    if (node.config().node_name_is_from_slurmd && !files_of(node.state(), end.job).record)
        node.try_to_store([&] { node.state().stamp(kNamedBySlurmdStamp); }, InDryRun::goes_ahead);
    if (is_second && !is_left_for_second_epilog(node, end.job)) return;
    node.layout().require_writable();
    if (is_in_some_job(read_memberships(own_pid()))) node.leave_slurms_cgroups();
    handover.wait_at_most(is_second ? 0ms : deadline - node.now());
    clean_ended_job(node, end.job, end.mark, handover);
}

Log fallback_log(const Invocation& invocation) {
    auto log = value_unless_failed([&] { return open_log(load_usable_config(invocation)); });
    return log ? std::move(*log) : Log("", "", true, false);
}

// A wrong setting may be a misspelt DryRun, so nothing is cleaned. Whoever comes after its correction finds the mark.
void leave_for_later(const JobEnd& end, const Invocation& invocation) {
    Node node(load_usable_config(invocation));
    const std::string job = to_string(end.job);
    const StepdProbe stepds = node.probe_sockets(end.job);
    const bool may_be_late = stepds.listening != Presence::absent && !node.config().slurm.epilog_runs_in_job();
    if (may_be_late || plugin_went_first(node, end) || !files_of(node.state(), job).record) return;
    EndedMark mark = end.mark;
    mark.sockets = stepds.sockets;
    write_mark(node.state(), job, mark);
}

// The detached process. Its troubles go to the log and nowhere else.
void run_worker(const JobEnd& end, const Invocation& invocation, Handover& handover) {
    std::optional<Log> log;
    try {
        Config config = load_config(invocation);
        log = open_log(config);
        handover.wait_at_most(std::min(kTimeToStartWorker, longest_epilog(config.slurm)));
        // With RunInJob, and for a plugin before Slurm 23.02, the epilog can start inside the job's namespace.
        if (config.slurm.has_job_namespaces()) leave_mount_namespace();
        Node node(config);
        work_on(node, end, handover);
        store_slurm_conf_excerpt(config);
    } catch (const std::exception& error) {
        const bool has_wrong_setting = !log;
        if (has_wrong_setting) failure_of([&] { leave_for_later(end, invocation); });
        if (!log) log = fallback_log(invocation);
        Outcome outcome{.job = to_string(end.job), .user = end.mark.user, .result = Result::failed};
        outcome.error = error.what();
        outcome.began = end.mark.at;
        outcome.updated = Timestamp::now();
        log->error(result_line(outcome));
    }
}

int run_epilog(const Options& options) {
    JobEnd end = job_end_from_environment();
    if (!options.handover_pipe) {
        hand_over([&](Handover& handover) { run_worker(end, options.invocation, handover); });
        return kAllWell;
    }
    // The plugin has detached this process already, and is the foreground.
    ::fcntl(*options.handover_pipe, F_SETFD, FD_CLOEXEC);
    Handover handover{Fd(*options.handover_pipe)};
    end.from_plugin = true;
    run_worker(end, options.invocation, handover);
    return kAllWell;
}

}  // namespace

const Command kEpilogCommand{
    .name = "cgreap-epilog",
    .help = R"(Usage: cgreap-epilog

Reaps the job that has just ended. For Epilog= in slurm.conf, or a line in a site's epilog script.
It returns within Timeout, or a little later when it has to drain the node, and always exits with 0.
The outcome goes to slurmd's log.
)",
    .flags = "foreground-pipe",
    .failure_status = kAllWell,  // any other would drain the node
    .run = run_epilog,
};

}  // namespace cgreap
