// SPDX-License-Identifier: GPL-2.0-or-later
#include <unistd.h>

#include "common/checks/stale_gres.h"
#include "common/job/phrases.h"
#include "epilog/render/json.h"
#include "epilog/render/output.h"

namespace cgreap {
namespace {

constexpr Duration kBetweenGresSamples = 2s;
constexpr Duration kTimeToReconfigure = 5s;
constexpr const char* kRemedy =
    "Run cgreap gres --fix or scontrol reconfigure, which counts them anew. A likely cause was fixed in Slurm 23.02.2.";
constexpr const char* kLastRemedy = "That is still so after scontrol reconfigure. Restart slurmctld.";

struct GresReport {
    GresAudit audit;
    std::optional<std::size_t> stale_before_fix;  // nothing if no fix was tried

    const char* advice() const { return stale_before_fix ? kLastRemedy : kRemedy; }
};

GresAudit audit_cluster(const Controller& controller) {
    const auto show = [&](const char* what) {
        return controller.run({"scontrol", "--all", "--local", "--details", "show", what});
    };
    return audit_gres(show, [] { std::this_thread::sleep_for(kBetweenGresSamples); });
}

void print_gres_text(const GresReport& report, const Options& options) {
    Table table({{"NODE"}, {"GRES"}, {"USED", kRight}, {"HELD", kRight}});
    for (const auto& stale : report.audit.stale)
        table.add(
            {{stale.node}, {stale.gres}, {std::to_string(stale.used), Colour::red}, {std::to_string(stale.held)}});
    if (wants_rows_only(options)) return print(table.render(options));
    if (report.stale_before_fix)
        print("Ran scontrol reconfigure for {}.\n", counted(*report.stale_before_fix, "stale count"));
    if (report.audit.stale.empty()) return print("No stale GRES on {}.\n", counted(report.audit.nodes, "node"));
    print("{}\nThe controller counts more as used than jobs hold.\n{}\n", table.render(options), report.advice());
}

void print_gres_json(const GresReport& report, const std::string& node) {
    Json all = Json::array();
    for (const auto& stale : report.audit.stale)
        all.push_back({{"node", stale.node}, {"gres", stale.gres}, {"used", stale.used}, {"held", stale.held}});
    print_json(node, {{"nodes", report.audit.nodes},
                      {"stale", all},
                      {"changed", report.stale_before_fix.has_value()},
                      {"advice", all.empty() ? Json() : Json(report.advice())}});
}

int run_gres(const Options& options) {
    const bool is_root = ::geteuid() == 0;
    if (options.fix && !is_root) throw Error("gres --fix must be run as root");
    const Config config = load_config(options.invocation);
    // The devices of the jobs that cannot be seen would all look stale.
    const std::string private_data = config.slurm.value("PrivateData");
    if (!is_root && (contains(lower(private_data), "job") || list_has(private_data, "all")))
        throw Error("PrivateData hides other users' jobs, so gres must be run as root here");

    const Controller controller = controller_of(config);
    GresReport report;
    report.audit = audit_cluster(controller);
    if (options.fix && !report.audit.stale.empty() && !config.settings.dry_run) {
        report.stale_before_fix = report.audit.stale.size();
        controller.run({"scontrol", "reconfigure"});
        std::this_thread::sleep_for(kTimeToReconfigure);
        report.audit = audit_cluster(controller);
    }
    options.json ? print_gres_json(report, config.settings.node_name) : print_gres_text(report, options);
    return report.audit.stale.empty() ? kAllWell : kFoundTrouble;
}

}  // namespace

const Command kGresCommand{
    .name = "gres",
    .summary = "find GRES that the controller counts as used and no job holds",
    .help = R"(Usage: cgreap gres [--fix] [-P] [-n]

Compares, for the whole cluster, the GRES that the controller counts as used with what jobs hold.
Reports only what two samples agree on, and makes five requests at most. Run it on any one host.

      --fix        if any is stale, run scontrol reconfigure once, and look again; needs root
  -P, --parsable2  separate the columns with "|"
  -n, --noheader   print only the rows

Exits with 0 when all agrees, 1 when GRES is stale, 2 when it could not run.
)",
    .flags = "fix,parsable2,noheader",
    .needs_root = false,
    .run = run_gres,
};

}  // namespace cgreap
