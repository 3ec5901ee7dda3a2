// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/base/format.h"
#include "common/base/text.h"
#include "common/slurm/cgroup_names.h"
#include "common/sys/child.h"
#include "epilog/commands/command.h"
#include "epilog/render/findings.h"
#include "epilog/render/job_report.h"
#include "epilog/render/output.h"

namespace cgreap {
namespace {

constexpr Duration kTimeToExplain = 30s;

std::string job_operand(const std::string& word) {
    const auto [id, task] = split_once(word, '_');
    const auto number = parse_number<JobId>(id);
    if (number && !contains(word, "_")) return to_string(*number);
    if ((number && parse_number<std::uint32_t>(task)) || is_sluid(word)) return word;
    throw UsageError(
        fmt::format("why takes a job id, an array task such as 4700_11, or a SLUID, not \"{}\"", excerpt(word)));
}

// The text, or the JSON of the reports. Empty if there is none.
std::string tell(const Options& options, const std::string& job) {
    Config config = load_config(options.invocation);
    config.settings.controller_timeout = std::min(config.settings.controller_timeout, kTimeToExplain / 2);
    LocalNode node(std::move(config));
    node.require_root();
    std::vector<JobReport> reports;
    if (job.empty()) {
        reports = report_on_troubled_jobs(node);
    } else if (auto report = report_on_job(node, job)) {
        reports.push_back(std::move(*report));
    }
    if (reports.empty()) return "";
    Json all = Json::array();
    std::vector<std::string> texts;
    for (const auto& report : reports) {
        all.push_back(json_of(report));
        texts.push_back(report_text(report));
    }
    return options.json ? json_text(all) : join(texts, "\n");
}

int report_stalled_node(const Options& options) {
    const std::string message =
        "the cgroups or Slurm's files cannot be read: a mount or the kernel's cgroup lock is stalled";
    Json tasks = Json::array();
    std::string text;
    for (const auto& task : blocked_tasks()) {
        tasks.push_back(json_of(task));
        text += stuck_task_text(task);
    }
    options.json ? print_json({{"error", message}, {"stuck_tasks", tasks}}) : print(text);
    warn(message);
    return kCouldNotRun;
}

int run_why(const Options& options) {
    const std::string job = options.operands.empty() ? "" : job_operand(options.operands.front());
    const auto told = call_in_child(Deadline(kTimeToExplain), [&] { return tell(options, job); });
    if (!told) return report_stalled_node(options);
    const auto findings = job.empty() ? check_node(options.invocation).findings : std::vector<Finding>{};

    if (options.json) {
        print_json({{"findings", json_of(findings)}, {"jobs", told->empty() ? Json::array() : Json::parse(*told)}});
    } else if (!told->empty() || !findings.empty()) {
        print(fmt::format("{}{}{}", findings_text(findings), findings.empty() || told->empty() ? "" : "\n", *told));
    } else if (job.empty()) {
        print("Nothing is wrong on this node.\n");
    } else {
        print(fmt::format("This node has no trace of job {}. Older jobs are in slurmd's log.\n", job));
    }
    return !job.empty() && told->empty() ? kFoundTrouble : kAllWell;
}

}  // namespace

const Command kWhyCommand{
    .name = "why",
    .summary = "say what became of a job, or what is wrong on this node, and what to do next",
    .help = R"(Usage: cgreap why [JOB]

Shows a job's steps, who was killed, what memory came back, the OOM verdict and, for each stuck
task, its kernel stack and the cause. Without JOB, shows whatever is wrong on this node.
Changes nothing. Exits with 1 if the node has no trace of JOB, and 2 if it could not run.

Examples:
  cgreap why            after "Kill task failed"
  cgreap why 4700_11    an array task
)",
    .most_operands = 1,
    .run = run_why,
};

}  // namespace cgreap
