// SPDX-License-Identifier: GPL-2.0-or-later
#include <sys/stat.h>

#include "common/base/error.h"
#include "common/base/format.h"
#include "common/base/text.h"
#include "common/reap/drain.h"
#include "common/reap/sweep.h"
#include "common/sys/child.h"
#include "epilog/commands/command.h"
#include "epilog/render/findings.h"
#include "epilog/render/metrics.h"
#include "epilog/render/output.h"

namespace cgreap {
namespace {

// With the check's five seconds, these stay below the minute after which slurmd kills a health check.
constexpr Duration kTimeToSweep = 35s;
constexpr Duration kTimeForMetrics = 3s;
constexpr Duration kTimeToDrain = 12s;

void sweep(const Config& config) {
    Recollection recollection;
    Node node(config, recollection);
    node.layout().require_writable();
    const Survey survey = survey_jobs(node, AskController::if_undecided);
    if (!config.settings.dry_run) reap_surveyed(node, survey, [](const Outcome&) {});
    if (!survey.controller_error.empty()) throw Error(survey.controller_error);
}

void write_metrics(const Settings& settings, const CheckResult& check, bool swept) {
    const Totals totals = History(StateDir(settings.state_dir, settings.node_name)).totals();
    // node_exporter does not run as root.
    replace_file(Dir::open(std::string(dir_name(settings.metrics_file))), std::string(base_name(settings.metrics_file)),
                 metrics_text(check, totals, swept, wall_clock()), 0644);
}

void drain_or_resume(const Config& config) {
    Recollection recollection;
    Node node(config, recollection);
    follow_with_drain(node);
}

int run_health(const Options& options) {
    const Config config = load_config(options.invocation);
    Log log = open_log(config);
    std::vector<std::string> errors;
    // Each part runs whatever became of the one before.
    const auto run_part = [&](std::string_view name, Duration limit, const std::function<void()>& part) {
        try {
            const Deadline deadline(limit);
            if (supervise_child(part, [&] { return !deadline.passed(); })) return true;
            errors.push_back(fmt::format("{}: not done within {}", name, format_duration(limit)));
        } catch (const Error& error) {
            errors.push_back(fmt::format("{}: {}", name, error.what()));
        }
        log.error("health: " + errors.back());
        return false;
    };

    const bool swept = run_part("sweep", kTimeToSweep, [&] { sweep(config); });
    const CheckResult check = check_node(options.invocation);
    if (!config.settings.metrics_file.empty()) {
        run_part("metrics", kTimeForMetrics, [&] { write_metrics(config.settings, check, swept); });
    }
    if (config.settings.drain) run_part("drain", kTimeToDrain, [&] { drain_or_resume(config); });

    if (!check.findings.empty()) log.error(fmt::format("health: {}; see cgreap why", check_summary(check)));
    if (options.json) {
        print_json({{"status", to_string(worst_of(check.findings))},
                    {"findings", json_of(check.findings)},
                    {"errors", errors}});
    } else {
        print(findings_text(check.findings));
    }
    for (const auto& error : errors) warn(error);
    return errors.empty() ? kAllWell : kCouldNotRun;
}

}  // namespace

const Command kHealthCommand{
    .name = "cgreap-health",
    .help = R"(Usage: cgreap-health

Sweeps, checks, writes MetricsFile and, with Drain=yes, drains or resumes the node.
For HealthCheckProgram= in slurm.conf, or a timer. It ends within a minute.
Exits with 0 whatever it found, and with 2 if a part of it could not run.
)",
    .run = run_health,
};

}  // namespace cgreap
