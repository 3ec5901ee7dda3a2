// SPDX-License-Identifier: GPL-2.0-or-later
#include <array>

#include "epilog/render/output.h"
#include "epilog/render/reports.h"

namespace cgreap {
namespace {

constexpr std::array kNagiosWords{"OK", "WARNING", "CRITICAL", "UNKNOWN"};
constexpr int kNagiosUnknown = 3;

std::string performance_data(const CheckResult& check) {
    const NodeFigures& figures = check.figures;
    if (!figures.known) return "";
    return fmt::format(" | leaked={} stuck={} escaped={} stranded={}B memory_cgroups={}",
                       check.count(FindingKind::leak), check.count(FindingKind::stuck),
                       check.count(FindingKind::escape) + check.count(FindingKind::device_holder),
                       figures.stranded.count, figures.live_memcgs + figures.dying_memcgs);
}

// A node that could not be checked has not passed, so --only does not hide that.
bool is_left_out(const Finding& finding, const Options& options) {
    if (options.ignored_kinds.contains(finding.kind)) return true;
    return !options.only_kinds.empty() && !options.only_kinds.contains(finding.kind) &&
           finding.kind != FindingKind::incomplete;
}

int run_check(const Options& options) {
    CheckResult check = check_node(options.invocation);
    const std::string figures = performance_data(check);
    const auto left_out =
        std::erase_if(check.findings, [&](const Finding& finding) { return is_left_out(finding, options); });
    const bool hides_all = left_out > 0 && check.findings.empty();
    const std::string summary = hides_all ? "no finding of the chosen kinds" : check_summary(check);
    const Severity worst = worst_of(check.findings);
    const int status = nagios_status(worst);
    if (options.json) {
        print_json(check.figures.known ? check.figures.node : node_name_for_report(options.invocation),
                   {{"status", to_string(worst)}, {"summary", summary}, {"findings", json_of(check.findings)}});
        return status;
    }
    print("CGREAP {} - {}{}\n", kNagiosWords.at(static_cast<std::size_t>(status)), summary, figures);
    // Nagios takes whatever follows a bar for performance data.
    print(replace_all(findings_text(check.findings), "|", "\\x7c"));
    return status;
}

}  // namespace

const Command kCheckCommand{
    .name = "check",
    .summary = "look for leaks, stuck jobs, escapes and missing memory, as a Nagios check",
    .help = R"(Usage: cgreap check [--only KINDS] [--ignore KINDS]
Prints a Nagios line, and then each finding with what to do about it. Changes nothing, and ends
within 5 seconds. It asks the controller only about a task that outlives SIGKILL, or a device holder.
      --only KINDS    report only these kinds, as in stuck,escape
      --ignore KINDS  report all kinds but these
The kinds are stuck, escape, device_holder, leak, unrecorded, leftovers, full_filesystem,
cgroup_ids, memory, overdue_script, spare_users and incomplete.
Exits with 0 (ok), 1 (a warning, such as a leak), 2 (critical: a stuck job, an escape that the
system caused, a holder of somebody else's device) or 3 (could not check).
)",
    .flags = "only,ignore",
    .failure_status = kNagiosUnknown,
    .run = run_check,
};

}  // namespace cgreap
