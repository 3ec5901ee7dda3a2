// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/drain/drain_report.h"
#include "common/leftovers/leftovers.h"
#include "common/memory/shortage.h"
#include "epilog/render/output.h"
#include "epilog/render/reports.h"

namespace cgreap {
namespace {

constexpr Duration kTimeToExplain = 30s;

std::string job_operand(const std::string& word) {
    const auto [id, task] = split_once(word, '_');
    const auto number = parse_number<JobId>(id);
    if (number && !contains(word, "_")) return to_string(*number);
    if ((number && parse_number<std::uint32_t>(task)) || is_sluid(word)) return word;
    throw UsageError("why takes a job id, an array task such as 4700_11, or a SLUID, not \"{}\"", excerpt(word));
}

// The reports on jobs or, once a reboot has taken those, the lines of the log.
struct Answer {
    std::string text;
    Json jobs = Json::array();
    Json log_lines = Json::array();
    std::vector<Finding> staying_things;
};

std::vector<JobReport> reports_for(Node& node, const std::string& job) {
    if (job.empty()) return report_on_troubled_jobs(node);
    auto report = report_on_job(node, job);
    return report ? std::vector{std::move(*report)} : std::vector<JobReport>{};
}

Answer find_answer(Node& node, const std::string& job, bool verbose) {
    Answer answer;
    for (const auto& report : node.layout().has_root() ? reports_for(node, job) : std::vector<JobReport>{}) {
        answer.jobs.push_back(json_of(report));
        answer.text += (answer.text.empty() ? "" : "\n") + report_text(report, verbose);
        if (!job.empty() && report.reaping_began)
            answer.staying_things = find_staying_things(node.config(), &report.outcome);
    }
    if (job.empty()) answer.staying_things = find_staying_things(node.config());
    if (job.empty() || !answer.jobs.empty()) return answer;

    for (const auto& line : lines_about(node.settings().log_file, job)) {
        if (answer.text.empty())
            answer.text = fmt::format("The node keeps no record of job {}, but slurmd's log has these lines:\n", job);
        answer.log_lines.push_back(line);
        // cgreap has escaped what is in its own lines already, so a backslash stays as it is.
        answer.text += fmt::format("  {}\n", replace_all(escape(line), "\\x5c", "\\"));
    }
    return answer;
}

std::vector<Finding> look_for_drain(Node& node) {
    std::optional<Finding> drain;
    if (const auto error = failure_of([&] { drain = explain_drain(node, is_short_of_memory); })) {
        const std::string text = fmt::format("it is unknown whether the node is drained, because {}", *error);
        return {{FindingKind::controller, Severity::note, text}};
    }
    return drain ? std::vector{std::move(*drain)} : std::vector<Finding>{};
}

struct Explanation {
    std::string text;
    bool has_found_job = false;

    CGREAP_FIELDS(text, has_found_job)
};

// Runs in a child.
Explanation explain(const Options& options, const std::string& job, const CheckResult& check) {
    Config config = load_config(options.invocation);
    config.settings.controller_timeout = std::min(config.settings.controller_timeout, kTimeToExplain / 3);
    Node node(config);

    const auto drain = job.empty() ? look_for_drain(node) : std::vector<Finding>{};
    std::vector<Finding> findings = check.findings;
    findings.insert(findings.begin(), drain.begin(), drain.end());
    const Answer answer = find_answer(node, job, options.verbose);
    // On cgroup v1 a node has no Slurm root from its boot to its first job, and it may still have something to tell.
    if (answer.text.empty() && worst_of(drain) <= Severity::note) node.layout().require_root();

    // What the jobs have left is printed after the jobs themselves.
    std::string text = findings_text(findings);
    for (const auto& part : {answer.text, findings_text(answer.staying_things)})
        text += (text.empty() || part.empty() ? "" : "\n") + part;
    append(findings, answer.staying_things);
    const Json document{{"findings", json_of(findings)},
                        {"jobs", answer.jobs},
                        {"log_lines", answer.log_lines},
                        {"memory", json_of(check.memory)}};
    const bool has_nothing = answer.text.empty() && worst_of(findings) <= Severity::note;
    if (!has_nothing && check.memory) text += "\n" + account_text(*check.memory);
    if (has_nothing && job.empty())
        text += findings.empty() ? "Nothing is wrong on this node.\n" : "Nothing else is wrong on this node.\n";
    if (has_nothing && !job.empty()) text += fmt::format("This node has no trace of job {}.\n", job);
    if (options.json) text = json_text(with_header(node.settings().node_name, document)) + "\n";
    return {text, job.empty() || !has_nothing};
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
    options.json ? print_json(node_name_for_report(options.invocation), {{"error", message}, {"stuck_tasks", tasks}})
                 : print(text);
    warn(message);
    return kCouldNotRun;
}

int run_why(const Options& options) {
    const std::string job = options.operands.empty() ? "" : job_operand(options.operands.front());
    const CheckResult check = job.empty() ? check_node(options.invocation) : CheckResult{};
    const auto explanation = call_in_child(Deadline(kTimeToExplain), [&] { return explain(options, job, check); });
    if (!explanation) return report_stalled_node(options);

    print(explanation->text);
    return explanation->has_found_job ? kAllWell : kFoundTrouble;
}

}  // namespace

const Command kWhyCommand{
    .name = "why",
    .summary = "say what became of a job, or what is wrong on this node, and what to do next",
    .help = R"(Usage: cgreap why [-v] [JOB]

Shows a job's steps, who was killed, what was removed, what memory came back, the OOM verdict
and, for each stuck task, its kernel stack and the cause. After a reboot it shows the job's lines
in slurmd's log.
Without JOB, shows whatever is wrong on this node, with an account of its memory, and whether a
drained node is safe to resume.
Changes nothing. Exits with 1 if the node has no trace of JOB, and 2 if it could not run.

  -v, --verbose  also show the cgroup paths of each step

Examples:
  cgreap why            after "Kill task failed"
  cgreap why 4700_11    an array task
)",
    .flags = "verbose",
    .most_operands = 1,
    .run = run_why,
};

}  // namespace cgreap
