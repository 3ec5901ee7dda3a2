// SPDX-License-Identifier: GPL-2.0-or-later
#include <thread>

#include "common/base/format.h"
#include "common/base/text.h"
#include "common/explain/stale_gres.h"
#include "epilog/commands/command.h"
#include "epilog/render/json.h"
#include "epilog/render/output.h"
#include "epilog/render/table.h"

namespace cgreap {
namespace {

constexpr Duration kBetweenGresSamples = 2s;
constexpr const char* kRemedy =
    "Run scontrol reconfigure, which counts them anew. A likely cause was fixed in Slurm 23.02.2.";

void print_audit(const GresAudit& audit, const Options& options) {
    Table table({{"NODE"}, {"GRES"}, {"USED", Table::Align::right}, {"HELD", Table::Align::right}});
    for (const auto& stale : audit.stale) {
        table.add(
            {{stale.node}, {stale.gres}, {std::to_string(stale.used), Colour::red}, {std::to_string(stale.held)}});
    }
    if (wants_rows_only(options)) return print(table.render(options));
    if (audit.stale.empty()) return print(fmt::format("No stale GRES on {}.\n", counted(audit.nodes, "node")));
    print(fmt::format("{}\nThe controller counts more as used than jobs hold.\n{}\n", table.render(options), kRemedy));
}

int run_gres(const Options& options) {
    const Controller controller = controller_of(load_config(options.invocation));
    const GresAudit audit = audit_gres(
        [&](const char* what) {
            return controller.run({"scontrol", "--all", "--local", "--details", "show", what});
        },
        [] { std::this_thread::sleep_for(kBetweenGresSamples); });
    if (options.json) {
        Json all = Json::array();
        for (const auto& stale : audit.stale) {
            all.push_back({{"node", stale.node}, {"gres", stale.gres}, {"used", stale.used}, {"held", stale.held}});
        }
        print_json({{"nodes", audit.nodes}, {"stale", all}, {"advice", all.empty() ? Json() : Json(kRemedy)}});
    } else {
        print_audit(audit, options);
    }
    return audit.stale.empty() ? kAllWell : kFoundTrouble;
}

}  // namespace

const Command kGresCommand{
    .name = "gres",
    .summary = "find GRES that the controller counts as used and no job holds",
    .help = R"(Usage: cgreap gres [-P] [-n]

Compares, for the whole cluster, the GRES that the controller counts as used with what jobs hold.
Reports only what two samples agree on, and makes five requests at most. Run it on any one host.

  -P, --parsable2  separate the columns with "|"
  -n, --noheader   print only the rows

Exits with 0 when all agrees, 1 when GRES is stale, 2 when it could not run.
)",
    .flags = "parsable2,noheader",
    .run = run_gres,
};

}  // namespace cgreap
