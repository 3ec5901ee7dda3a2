// SPDX-License-Identifier: GPL-2.0-or-later
#include <fcntl.h>

#include "common/jobs/local_node.h"
#include "common/reap/log_lines.h"
#include "common/reap/worker.h"
#include "common/settings/own_node_name.h"
#include "common/state/plugin_lock.h"
#include "common/sys/host.h"
#include "epilog/commands/command.h"

namespace cgreap {
namespace {

// Even with Timeout=0, Slurm waits up to this long for the worker to leave slurmd's cgroup.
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
    end.mark.gid = parse_number<Gid>(environment_value("SLURM_JOB_GID"));
    end.mark.job_started = parse_epoch_seconds(environment_value("SLURM_JOB_START_TIME"));
    end.mark.gpus = environment_value("SLURM_JOB_GPUS");
    return end;
}

// slurmd calls the plugin's epilog before Epilog=, which has then had all the time there is.
bool plugin_went_first(const Node& node, const JobEnd& end) {
    if (end.from_plugin || !node.config().plugin || node.config().slurm.epilog_runs_in_job()) return false;
    return !node.state().find_if_usable() || slurmd_has_plugin(node.state());
}

void work_on(LocalNode& node, const JobEnd& end, Foreground& foreground) {
    const Timestamp deadline = end.mark.at + longest_wait_for_worker(node.config());
    const bool is_second = plugin_went_first(node, end);
    const Job job = node.find_job(end.job);
    if (node.config().node_name_is_from_slurmd && !job.files.record)
        node.try_to_store([&] { node.state().create_stamp(kNamedBySlurmdStamp); });
    if (is_second && (job.files.mark || job.dirs.empty() || node.settings().dry_run)) return;
    // A site's script may have hung for so long that this is the epilog of an earlier run.
    if (is_second && node.record_of(job).value_or(Record{}).run.restarts > 0) return;
    if (!node.has_root() && !is_second) {
        node.layout().move_self_to_top();
        foreground.wait_at_most(deadline - node.now());
        clean_without_cgroups(node, end.job, end.mark, foreground);
        return;
    }
    node.require_root();
    node.layout().require_writable();

    node.layout().move_self_to_top();
    if (node.config().slurm.epilog_runs_in_job()) leave_mount_namespace();
    foreground.wait_at_most(is_second ? 0ms : deadline - node.now());
    clean_ended_job(node, end.job, end.mark, foreground);
}

Log fallback_log(const Invocation& invocation) {
    try {
        return open_log(load_usable_config(invocation));
    } catch (const Error&) {
        return {"", "", true, false};
    }
}

// The detached process. Its troubles go to the log and nowhere else.
void run_worker(const JobEnd& end, const Invocation& invocation, Foreground& foreground) {
    std::optional<Log> log;
    try {
        Config config = load_config(invocation);
        log = open_log(config);
        foreground.wait_at_most(std::min(kTimeToStartWorker, longest_epilog(config.slurm)));
        LocalNode node(std::move(config));
        work_on(node, end, foreground);
    } catch (const std::exception& error) {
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
    if (options.foreground_pipe < 0) {
        hand_over([&](Foreground& foreground) { run_worker(end, options.invocation, foreground); });
        return kAllWell;
    }
    // The plugin has detached this process already, and is the foreground.
    ::fcntl(options.foreground_pipe, F_SETFD, FD_CLOEXEC);
    Foreground foreground{Fd(options.foreground_pipe)};
    end.from_plugin = true;
    run_worker(end, options.invocation, foreground);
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
