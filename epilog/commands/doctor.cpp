// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/checks/installation.h"
#include "epilog/render/output.h"
#include "epilog/render/reports.h"

namespace cgreap {
namespace {

int run_doctor(const Options& options) {
    const Diagnosis diagnosis = examine_installation(options.invocation);
    const bool healthy = worst_of(diagnosis.findings) <= Severity::note;
    const bool has_settings = std::ranges::count(diagnosis.findings, FindingKind::settings, &Finding::kind) == 0;
    Table table({{"SETTING"}, {"SOURCE"}, {"VALUE"}});
    Json settings = Json::array();
    for (const auto& [key, value, source, has_default_value] :
         has_settings ? show_settings(diagnosis.config.settings) : std::vector<ShownSetting>{}) {
        const bool is_changed = !has_default_value && !diagnosis.config.found_keys.contains(key);
        const bool is_shown = is_changed || options.verbose || wants_rows_only(options);
        if (is_shown) table.add({{key}, {source}, {value.empty() && !wants_rows_only(options) ? "(none)" : value}});
        settings.push_back({{"key", key}, {"value", value}, {"source", source}});
    }
    if (options.json) {
        print_json(has_settings ? diagnosis.config.settings.node_name : node_name_for_report(options.invocation),
                   {{"healthy", healthy}, {"findings", json_of(diagnosis.findings)}, {"settings", settings}});
    } else if (wants_rows_only(options)) {
        print(table.render(options));
    } else {
        print(findings_text(diagnosis.findings));
        if (healthy) print("No fault found.\n");
        if (!table.is_empty()) print("\n" + table.render(options));
        if (has_settings && table.is_empty())
            print("Every setting has its default; cgreap doctor --verbose shows them.\n");
    }
    return healthy ? kAllWell : kFoundTrouble;
}

}  // namespace

const Command kDoctorCommand{
    .name = "doctor",
    .summary = "check the installation, and show the settings that were changed",
    .help = R"(Usage: cgreap doctor [-v] [-P] [-n]

Shows each fault of the installation and how to fix it, and then each setting that differs from
its default, with its source. Changes nothing.
Exits with 0 when there is no fault, and 1 when there is one.

  -v, --verbose    show every setting
  -P, --parsable2  print only the settings, all of them, separated by "|"
  -n, --noheader   print only the rows of all the settings

Example:
  cgreap doctor --config new.conf    try a file before it is deployed
)",
    .flags = "verbose,parsable2,noheader",
    .run = run_doctor,
};

}  // namespace cgreap
