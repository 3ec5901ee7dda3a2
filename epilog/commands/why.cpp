// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/drain/drain_report.h"
#include "common/job/log_lines.h"
#include "common/leftovers/leftovers.h"
#include "common/memory/shortage.h"
#include "common/settings/clean_dirs.h"
#include "common/sys/name_service.h"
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
    throw UsageError(
        "why takes a job id, an array task such as 4700_11, a SLUID or a path with a slash in it, not \"{}\"",
        excerpt(word));
}

// What is asked. Nothing at all stands for the whole node.
struct Question {
    std::string job;
    std::optional<Uid> user;
    std::string path;

    bool is_about_files() const { return user || !path.empty(); }
};

Question question_in(const Options& options) {
    const std::string operand = options.operands.empty() ? "" : options.operands.front();
    if (contains(operand, "/")) {
        const std::string path = normal_path(absolute_path(operand));
        const std::string folder = resolve_local_links(std::string(dir_name(path)), read_mounts(own_pid()));
        return {"", uid_of_option(options), normal_path(fmt::format("{}/{}", folder, base_name(path)))};
    }
    if (options.operands.empty()) return {"", uid_of_option(options)};
    if (options.user) throw UsageError("why takes a job or --user, and not both");
    return {job_operand(operand)};
}

// cgreap has escaped what is in its own lines already, so a backslash stays as it is.
std::string logged_lines_text(const std::vector<std::string>& lines) {
    std::string text;
    for (const auto& line : lines) text += fmt::format("  {}\n", replace_all(escape(line), "\\x5c", "\\"));
    return text;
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
    bool has_trace = true;

    CGREAP_FIELDS(text, has_trace)
};

// What --json prints.
struct Discoveries {
    NodeAnswer answer;
    std::vector<std::string> log_lines;
    std::vector<RemovedThing> removed;
    std::optional<MemoryAccount> memory;
};

Json json_of_findings(const Discoveries& found) {
    const auto each = [](const auto& items) {
        return transformed(items, [](const auto& item) { return json_of(item); });
    };
    std::vector<Finding> findings = found.answer.findings;
    append(findings, found.answer.staying.findings);
    return {{"findings", json_of(findings)},
            {"jobs", each(found.answer.jobs)},
            {"leftovers", each(found.answer.staying.groups)},
            {"removed", each(found.removed)},
            {"log_lines", found.log_lines},
            {"memory", json_of(found.memory)}};
}

std::string paragraphs_of(std::vector<std::string> parts) {
    std::erase(parts, "");
    return join(parts, "\n");
}

Explanation explain_node(Node& node, const CheckResult& check, bool verbose, Discoveries& found) {
    NodeAnswer& answer = found.answer;
    answer.findings = look_for_drain(node);
    // On cgroup v1 a node has no Slurm root from its boot to its first job, and it may still have a drain to tell of.
    if (worst_of(answer.findings) <= Severity::note) node.layout().require_root();
    append(answer.findings, check.findings);
    if (node.layout().has_root()) answer.jobs = report_on_troubled_jobs(node);
    answer.staying = find_staying_things(node.config());
    found.memory = check.memory;
    if (!verbose) return {short_answer_text(answer)};

    std::vector<std::string> parts{findings_text(answer.findings), groups_text(answer.staying.groups)};
    for (const auto& job : answer.jobs) parts.push_back(report_text(job, false));
    parts.push_back(findings_text(answer.staying.findings));
    if (paragraphs_of(parts).empty()) parts.push_back(short_answer_text(answer));
    if (check.memory) parts.push_back(account_text(*check.memory));
    return {paragraphs_of(parts)};
}

Explanation explain_job(Node& node, const std::string& job, bool verbose, Discoveries& found) {
    const auto report = node.layout().has_root() ? report_on_job(node, job) : std::nullopt;
    if (report) {
        found.answer.jobs = {*report};
        if (report->reaping_began)
            found.answer.staying = find_staying_things(node.config(), {report->outcome.uid, report->outcome.job});
        return {paragraphs_of({report_text(*report, verbose), findings_text(found.answer.staying.findings)})};
    }
    // A reboot has taken the records.
    found.log_lines = lines_about(node.settings().log_file, job);
    if (!found.log_lines.empty())
        return {fmt::format("The node keeps no record of job {}, but slurmd's log has these lines:\n{}", job,
                            logged_lines_text(found.log_lines))};
    node.layout().require_root();
    return {fmt::format("This node has no trace of job {}.\n", job), false};
}

std::vector<std::string> logged_removals(const std::string& log_file, const StayingQuery& query) {
    const std::string user = query.user ? fmt::format(" user={} ", field_value(user_name(*query.user))) : "";
    const std::string log = recent_log(log_file);
    std::vector<std::string> lines;
    for (const auto line : split(log, "\n")) {
        const auto at = line.find(" removed=");
        if (at == std::string_view::npos || !contains(line, "] cgreap: ") || !contains(line, user)) continue;
        const auto name = split_once(split_once(line.substr(at), '=').second, ' ').first;
        if (query.wants_path(unescape(name))) lines.emplace_back(line);
    }
    return lines;
}

template <class T>
std::vector<T> latest_of(const std::vector<T>& items, bool verbose) {
    constexpr std::size_t kMostShown = 10;
    const auto latest = std::span(items).last(verbose ? items.size() : std::min(items.size(), kMostShown));
    return {latest.begin(), latest.end()};
}

Explanation explain_files(Node& node, const Question& question, bool verbose, Discoveries& found) {
    StayingQuery query{question.user};
    if (!question.path.empty()) query.paths = {question.path};
    const StayingThings& staying = found.answer.staying = find_staying_things(node.config(), query);
    found.removed = node.history().all_removed();
    std::erase_if(found.removed, [&](const RemovedThing& thing) {
        return query.user.value_or(thing.user) != thing.user || !query.wants_path(thing.name);
    });
    if (found.removed.empty()) found.log_lines = logged_removals(node.settings().log_file, query);

    std::vector<Finding> named = staying.findings;
    if (!verbose) std::erase_if(named, is_in_group);
    std::string text = groups_text(staying.groups) + findings_text(named);
    const std::string removed =
        removed_text(latest_of(found.removed, verbose), true) + logged_lines_text(latest_of(found.log_lines, verbose));
    if (!removed.empty())
        text +=
            (verbose ? "cgreap has removed these:\n" : "cgreap has removed these last, and -v shows all:\n") + removed;
    if (!text.empty()) return {text};

    if (question.path.empty())
        return {"No job of that user has left anything here, and cgreap has no record of a removal.\n", false};
    if (path_exists(question.path))
        return {fmt::format(
                    "{} is there. No ended job that this node remembers has left it in a place that cgreap searches.\n",
                    escape(question.path)),
                false};
    return {fmt::format("cgreap has no record of removing {}. It records the {} largest things of each job.\n",
                        escape(question.path), kMostNamedRemovals),
            false};
}

// Runs in a child.
Explanation explain(const Options& options, const Question& question, const CheckResult& check) {
    Config config = load_config(options.invocation);
    config.settings.controller_timeout = std::min(config.settings.controller_timeout, kTimeToExplain / 3);
    Node node(config);
    Discoveries found;
    Explanation explanation;
    if (question.is_about_files()) {
        explanation = explain_files(node, question, options.verbose, found);
    } else if (question.job.empty()) {
        explanation = explain_node(node, check, options.verbose, found);
    } else {
        explanation = explain_job(node, question.job, options.verbose, found);
    }
    if (options.json)
        explanation.text = json_text(with_header(node.settings().node_name, json_of_findings(found))) + "\n";
    return explanation;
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
    const Question question = question_in(options);
    const bool is_about_node = question.job.empty() && !question.is_about_files();
    const CheckResult check = is_about_node ? check_node(options.invocation) : CheckResult{};
    const auto explanation = call_in_child(Deadline(kTimeToExplain), [&] { return explain(options, question, check); });
    if (!explanation) return report_stalled_node(options);

    print(explanation->text);
    return explanation->has_trace ? kAllWell : kFoundTrouble;
}

}  // namespace

const Command kWhyCommand{
    .name = "why",
    .summary = "say what became of a job or a file, or what is wrong on this node, and what to do next",
    .help = R"(Usage: cgreap why [-v] [JOB | PATH | --user NAME]

Shows a job's steps, who was killed, what was removed, what memory came back, the OOM verdict
and, for each stuck task, its kernel stack and the cause. After a reboot it shows the job's lines
in slurmd's log.
With a PATH or a user, shows which files stay and why, and which were removed.
With none of these, shows whatever is wrong on this node, and whether a drained node is safe to resume.
Changes nothing. Exits with 1 if the node has no trace of what was asked, and 2 if it could not run.

  -u, --user NAME  what became of that user's files
  -v, --verbose    also show each thing, stack and cgroup path, and an account of the memory

Examples:
  cgreap why            after "Kill task failed"
  cgreap why 4700_11    an array task
)",
    .flags = "verbose,user",
    .most_operands = 1,
    .run = run_why,
};

}  // namespace cgreap
