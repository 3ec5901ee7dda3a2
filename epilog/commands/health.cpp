// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/cleanup/cleanup.h"
#include "common/cleanup/follower.h"
#include "common/drain/drain.h"
#include "common/job/left_behind.h"
#include "common/leftovers/job_folders.h"
#include "common/memory/shortage.h"
#include "epilog/render/output.h"
#include "epilog/render/reports.h"

namespace cgreap {
namespace {

// With the check's five seconds, these stay below the minute after which slurmd kills a health check.
constexpr Duration kTimeToSweep = 35s;
constexpr Duration kTimeForMetrics = 3s;
constexpr Duration kTimeToDrain = 12s;

// Returns those stuck jobs that StateDir could not take.
std::vector<Outcome> sweep(const Config& config) {
    Node node(config);
    node.try_to_store([&] { node.state().save_text(kHealthStamp, ""); }, InDryRun::goes_ahead);
    if (config.settings.dry_run) {
        node.layout().require_root();
        give_up_held_jobs(node);
        return {};
    }
    // What is unfinished by then goes to the follower.
    const Timestamp hand_over_at = node.now() + (kTimeToSweep - 10s);
    const bool searches = begin_lost_epilog_search(node);
    forget_gone_leftovers(node);
    if (searches) sweep_job_folders(node);
    if (!node.layout().has_root()) hand_over_to_follower(node);
    node.layout().require_root();
    node.layout().require_writable();
    const auto is_in_doubt = [&](const Job& job) {
        const bool is_between_steps = may_be_between_steps(job) && node.open_tree(job)->has_only_hold();
        return !is_between_steps || (searches && may_have_lost_epilog(job.files));
    };
    Survey survey = survey_jobs(node, AskController::if_undecided, is_in_doubt);
    const std::string controller_error = survey.controller_error;
    std::vector<Outcome> stuck;
    const auto note_if_stuck = [&](const CleanupResult& result) {
        const Outcome& outcome = result.progress.outcome;
        if (outcome.result == Result::stuck && !files_of(node.state(), outcome.job).progress) stuck.push_back(outcome);
    };
    const Duration retry_time = std::min(time_to_see_stuck(config.settings), hand_over_at - node.now());
    clean_jobs(node, jobs_to_clean(std::move(survey)), retry_time, {.reclaim_until = hand_over_at}, note_if_stuck);
    hand_over_to_follower(node);
    if (!controller_error.empty()) throw Error(controller_error);
    return stuck;
}

void write_metrics(const Config& config, const CheckResult& check, HealthRun run) {
    const std::string& file = config.settings.metrics_file;
    const Totals totals = History(config.state()).totals();
    // node_exporter does not run as root.
    replace_file(Dir::open(std::string(dir_name(file))), std::string(base_name(file)),
                 metrics_text(check, totals, run, wall_clock()), 0644);
}

// Only the check sees escapes, and the stuck tasks and device holders that no job's end has shown.
void store_faulty_processes(Node& node, const CheckResult& check) {
    std::vector<FaultyProcess> processes;
    for (const auto& finding : check.findings) {
        if (finding.severity != Severity::critical || !finding.pid) continue;
        const auto started = read_start_time(*finding.pid);
        if (started)
            processes.push_back(
                {from_name<DrainKind>(to_string(finding.kind)), *finding.pid, started->count(), finding.job});
    }
    const bool is_news = !processes.empty() || size_of(node.state().status_of(kFaultyProcessesFile)) > Bytes{};
    if (is_news) node.try_to_store([&] { node.state().save_all(kFaultyProcessesFile, processes); });
}

void drain_or_resume(const Config& config, const CheckResult& check, std::span<const Outcome> unstored_stuck_jobs) {
    Node node(config);
    if (check.count(FindingKind::incomplete) == 0) store_faulty_processes(node, check);
    // Only the check finds a shortage. With the node marked as unsettled, the follower watches it from then on.
    if (check.count(FindingKind::memory) > 0 && config.settings.drain.contains(DrainKind::memory))
        unsettle(node.state());
    if (!update_node_state(node, is_reason_for_drain, unstored_stuck_jobs)) hand_over_to_follower(node);
}

// Any part may get stuck in the kernel and outlive the health check, and slurmd could then not be restarted.
void leave_slurmds_cgroup(const Config& config) {
    // The sweep meets the same error, and reports it.
    failure_of([&] { Node(config).layout().move_self_to_top(); });
}

// With a wrong setting the metrics are still written, because the old ones would hide that nothing is cleaned.
Config load_config_or_report(const Invocation& invocation) {
    try {
        return load_config(invocation);
    } catch (const Error& error) {
        const Config usable = load_usable_config(invocation);
        leave_slurmds_cgroup(usable);
        open_log(usable).error("health: {}", error.what());
        const CheckResult unchecked{{{FindingKind::incomplete, Severity::unknown}}};
        if (!usable.settings.metrics_file.empty()) write_metrics(usable, unchecked, {});
        throw;
    }
}

int run_health(const Options& options) {
    const Config config = load_config_or_report(options.invocation);
    leave_slurmds_cgroup(config);
    Log log = open_log(config);
    std::vector<std::string> errors;
    // Each part runs whatever became of the one before.
    const auto run_part = [&](std::string_view name, Duration limit, const auto& part) {
        std::optional<decltype(part())> answer;
        const auto error = failure_of([&] { answer = call_in_child(Deadline(limit), part); });
        if (answer) return answer;
        errors.push_back(fmt::format("{}: {}", name, error.value_or("not done within " + format_duration(limit))));
        log.error("health: " + errors.back());
        return answer;
    };

    const auto swept = run_part("sweep", kTimeToSweep, [&] { return sweep(config); });
    const CheckResult check = check_node(options.invocation);
    if (!config.settings.metrics_file.empty()) {
        run_part("metrics", kTimeForMetrics, [&] {
            const bool is_valid = check.count(FindingKind::spare_users) == 0;
            write_metrics(config, check, {.has_valid_settings = is_valid, .swept = swept.has_value()});
            return true;
        });
    }
    if (looks_after_node_state(config)) {
        run_part("drain", kTimeToDrain, [&] {
            drain_or_resume(config, check, swept.value_or(std::vector<Outcome>{}));
            return true;
        });
    }

    if (!check.findings.empty()) log.error("health: {}; see cgreap why", check_summary(check));
    if (options.json) {
        print_json(config.settings.node_name, {{"status", to_string(worst_of(check.findings))},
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

Sweeps, checks, writes MetricsFile and, with Drain or Resume, drains or resumes the node.
For HealthCheckProgram= in slurm.conf, or a timer. It ends within a minute.
Exits with 0 whatever it found, and with 2 if a part of it could not run.
)",
    .run = run_health,
};

}  // namespace cgreap
