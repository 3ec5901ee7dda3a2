// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/base/format.h"
#include "common/base/text.h"
#include "epilog/commands/command.h"
#include "epilog/render/findings.h"
#include "epilog/render/output.h"

namespace cgreap {
namespace {

constexpr std::array kNagiosWords{"OK", "WARNING", "CRITICAL", "UNKNOWN"};
constexpr int kNagiosUnknown = 3;

std::string performance_data(const CheckResult& check) {
    const NodeFigures& figures = check.figures;
    if (!figures.known) return "";
    return fmt::format(" | leaked={} stuck={} escaped={} stranded={}B memory_cgroups={}", check.count("leak"),
                       check.count("stuck"), check.count("escape") + check.count("device_holder"),
                       figures.stranded.count, figures.live_memcgs + figures.dying_memcgs);
}

int run_check(const Options& options) {
    const CheckResult check = check_node(options.invocation);
    const Severity worst = worst_of(check.findings);
    const int status = nagios_status(worst);
    if (options.json) {
        print_json(
            {{"status", to_string(worst)}, {"summary", check_summary(check)}, {"findings", json_of(check.findings)}});
        return status;
    }
    print(fmt::format("CGREAP {} - {}{}\n", kNagiosWords.at(static_cast<std::size_t>(status)), check_summary(check),
                      performance_data(check)));
    // Nagios takes whatever follows a bar for performance data.
    print(replace_all(findings_text(check.findings), "|", "\\x7c"));
    return status;
}

}  // namespace

const Command kCheckCommand{
    .name = "check",
    .summary = "look for leaks, stuck jobs and escapes, as a Nagios check",
    .help = R"(Usage: cgreap check

Prints a Nagios line, and then each finding with what to do about it. Changes nothing, never
asks the controller, and ends within 5 seconds.

Exits with 0 (ok), 1 (a leak, an unrecorded job, memory cgroup ids running out),
2 (a stuck job, an escape) or 3 (could not check).
)",
    .failure_status = kNagiosUnknown,
    .run = run_check,
};

}  // namespace cgreap
