// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/cache/reclaim.h"
#include "common/cleanup/cleanup.h"
#include "common/cleanup/follower.h"
#include "common/job/left_behind.h"
#include "common/leftovers/job_folders.h"
#include "common/leftovers/user_cleanup.h"
#include "epilog/render/sweep_report.h"

namespace cgreap {
namespace {

bool is_chosen(const Job& job, const std::vector<std::string>& chosen) {
    return chosen.empty() || std::ranges::any_of(chosen, [&](const std::string& name) { return job.goes_by(name); });
}

void clean_and_report(Node& node, std::vector<Job> jobs, SweepReport& report) {
    refuse_suspension();
    const std::size_t total = jobs.size();
    std::size_t done = 0;
    ProgressLine progress;
    progress.update(done, total);
    clean_jobs(node, std::move(jobs), time_to_see_stuck(node.settings()),
               {.is_background = false, .is_recorded = !node.settings().dry_run}, [&](const CleanupResult& result) {
                   report.add(result.progress.outcome);
                   progress.update(++done, total);
               });
}

void clean_up_after_users(Node& node, SweepReport& report) {
    for (const Uid uid : waiting_users(node)) {
        const auto error = failure_of([&] { report.add_leftovers(clean_up_after_user(node, uid).removed); });
        if (error) warn(fmt::format("the leftovers of uid {} wait, because {}", uid, *error));
    }
}

int run_sweep(const Options& options) {
    if (options.follow) {
        if (options.particular_flags.size() > 1 || !options.invocation.overrides.empty())
            throw UsageError(
                "--follow works for the whole node, by its settings, so it takes no other option but --config");
        run_follower(options.invocation);
        return kAllWell;
    }
    if (options.stranded && !options.jobs.empty())
        throw UsageError("--stranded is for the whole node, so it does not go with --jobs");
    Config config = load_config(options.invocation);
    if (options.dry_run) config.settings.dry_run = true;
    Node node(config);
    node.layout().require_root();
    node.layout().require_writable();
    const bool dry_run = node.settings().dry_run;

    Survey survey =
        survey_jobs(node, AskController::if_undecided, [&](const Job& job) { return is_chosen(job, options.jobs); });
    SweepReport report(options, dry_run);
    report.set_controller_error(survey.controller_error);
    for (const auto& [job, verdict] : survey.jobs) {
        if (verdict == Verdict::live) report.add_live();
        if (verdict == Verdict::unknown && !job.dirs.empty()) report.add_unknown(job.name);
    }
    std::erase_if(survey.jobs, [](const JudgedJob& judged) { return !is_over(judged.verdict); });
    if (options.jobs.empty()) report.add_leftovers(sweep_job_folders(node));
    clean_and_report(node, jobs_to_clean(std::move(survey)), report);
    if (options.jobs.empty()) clean_up_after_users(node, report);
    if (!dry_run) forget_gone_leftovers(node);
    hand_over_to_follower(node);
    if (options.stranded) {
        const auto error = failure_of([&] { report.set_stranded(reclaim_stranded(node)); });
        report.set_stranded_error(error.value_or(""));
    }
    report.print(node.settings().node_name);
    return report.left_anything() ? kFoundTrouble : kAllWell;
}

}  // namespace

const Command kSweepCommand{
    .name = "sweep",
    .summary = "kill, reclaim and remove what dead jobs have left",
    .help = R"(Usage: cgreap sweep [--dry-run] [-j IDS] [--stranded] [-P] [-n]

Reaps every dead job on this node: kills its processes, reclaims its cache and removes its cgroups.
Live jobs are not touched, nor is a job that may be live. It is safe to run at any time.
A job that has to wait is left to the follower, a background process that exits when nothing waits.

      --dry-run    list what would be done, and write nothing
  -j, --jobs IDS   only these jobs, as in 4711,4712
      --stranded   also reclaim the memory that is outside any job; only while no job is live
      --follow     be the node's follower; cgreap starts it when it is needed
  -P, --parsable2  one row for each job, separated by "|"
  -n, --noheader   print only the rows

Exits with 0 when nothing dead is left but caches that are kept on purpose, with 1 when a job is
stuck, waiting or unknown, and with 2 when it could not run.

Examples:
  cgreap sweep --dry-run
  cgreap sweep -j 4711 -o ShareGrace=0    do not wait for those who share its cache
)",
    .flags = "dry-run,jobs,stranded,follow,parsable2,noheader",
    .run = run_sweep,
};

}  // namespace cgreap
