// SPDX-License-Identifier: GPL-2.0-or-later
#include <fcntl.h>

#include "common/reap/job_end.h"
#include "common/sys/host.h"
#include "epilog/commands/command.h"

namespace cgreap {
namespace {

JobEnd job_end_from_environment() {
    const auto job = parse_number<JobId>(environment_value("SLURM_JOB_ID"));
    if (!job) throw Error("SLURM_JOB_ID is not set; slurmd runs cgreap-epilog, and people run cgreap sweep");
    // The same variable is set in a job, in a prolog and on the controller, where the job is not over here.
    if (environment_value("SLURM_SCRIPT_CONTEXT") != "epilog_slurmd") {
        throw Error("SLURM_SCRIPT_CONTEXT is not epilog_slurmd; cgreap-epilog is only for Epilog=");
    }
    return {.job = *job,
            .mark = {.at = wall_clock(),
                     .uid = parse_number<Uid>(environment_value("SLURM_JOB_UID")),
                     .user = environment_value("SLURM_JOB_USER"),
                     .sluid = environment_value("SLURM_JOB_SLUID")}};
}

int run_epilog(const Options& options) {
    if (options.foreground_pipe < 0) {
        const JobEnd end = job_end_from_environment();
        hand_over([&](Foreground& foreground) { work_on_job_end(end, options.invocation, foreground); });
        return kAllWell;
    }
    // The plugin has detached this process already, and is the foreground.
    ::fcntl(options.foreground_pipe, F_SETFD, FD_CLOEXEC);
    Foreground foreground{Fd(options.foreground_pipe)};
    JobEnd end = job_end_from_environment();
    end.from_plugin = true;
    work_on_job_end(end, options.invocation, foreground);
    return kAllWell;
}

}  // namespace

const Command kEpilogCommand{
    .name = "cgreap-epilog",
    .help = R"(Usage: cgreap-epilog

Reaps the job that has just ended. For Epilog= in slurm.conf, or a line in a site's epilog script.
It returns within Timeout and always exits with 0. The outcome goes to slurmd's log.
)",
    .flags = "foreground-pipe",
    .failure_status = kAllWell,  // any other would drain the node
    .run = run_epilog,
};

}  // namespace cgreap
