// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/reap/sweep.h"

#include "epilog/commands/command.h"
#include "epilog/render/sweep_report.h"

namespace cgreap {
namespace {

bool is_chosen(const Job& job, const std::vector<std::string>& chosen) {
    return chosen.empty() || std::ranges::any_of(chosen, [&](const std::string& name) { return job.goes_by(name); });
}

Outcome dry_run_or_fail(Node& node, const Job& job) {
    try {
        return node.dry_run(job);
    } catch (const Error& error) {
        return {.job = job.name, .result = Result::failed, .error = error.what()};
    }
}

int run_sweep(const Options& options) {
    if (options.stranded && !options.jobs.empty())
        throw UsageError("--stranded is for the whole node, so it does not go with --jobs");
    Recollection recollection;
    Node node(load_config(options.invocation), recollection);
    const bool dry_run = options.dry_run || node.settings().dry_run;
    node.layout().require_writable();

    const Survey survey =
        survey_jobs(node, AskController::if_undecided, [&](const Job& job) { return is_chosen(job, options.jobs); });
    SweepReport report(options, dry_run);
    report.set_controller_error(survey.controller_error);
    std::size_t total = 0;
    for (const auto& [job, verdict] : survey.jobs) {
        if (verdict == Verdict::live) report.add_live();
        if (verdict == Verdict::unknown && !job.dirs.empty()) report.add_unknown(job.name);
        if (is_over(verdict)) ++total;
        if (is_over(verdict) && dry_run) report.add(dry_run_or_fail(node, job));
    }
    if (!dry_run) {
        ProgressLine progress;
        std::size_t done = 0;
        progress.update(done, total);
        reap_surveyed(node, survey, [&](const Outcome& outcome) {
            report.add(outcome);
            progress.update(++done, total);
        });
    }
    if (options.stranded) {
        try {
            report.set_stranded(reclaim_stranded(node, survey, dry_run));
        } catch (const Error& error) {
            report.set_stranded_error(error.what());
        }
    }
    report.print();
    return report.left_anything() ? kFoundTrouble : kAllWell;
}

}  // namespace

const Command kSweepCommand{
    .name = "sweep",
    .summary = "kill, reclaim and remove what dead jobs have left",
    .help = R"(Usage: cgreap sweep [--dry-run] [-j IDS] [--stranded] [-P] [-n]

Reaps every dead job on this node: kills its processes, reclaims its cache and removes its cgroups.
Live jobs are not touched, nor is a job that may be live. It is safe to run at any time.

      --dry-run    list what would be done, and write nothing
  -j, --jobs IDS   only these jobs, as in 4711,4712
      --stranded   also reclaim the memory that is outside any job; only while no job is live
  -P, --parsable2  one row for each job, separated by "|"
  -n, --noheader   print only the rows

Exits with 0 when nothing dead is left, 1 when a job is stuck, waiting or unknown, 2 when it could not run.

Examples:
  cgreap sweep --dry-run
  cgreap sweep -j 4711 -o ShareGrace=0    do not wait for those who share its cache
)",
    .flags = "dry-run,jobs,stranded,parsable2,noheader",
    .run = run_sweep,
};

}  // namespace cgreap
