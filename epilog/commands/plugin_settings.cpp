// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/state/plugin_settings.h"

#include <unistd.h>

#include "common/drain/drain.h"
#include "common/leftovers/job_folders.h"
#include "common/slurm/gres.h"
#include "epilog/render/output.h"

namespace cgreap {
namespace {

// Nothing would release a hold in the last case.
std::string reason_against_hold(const Config& config, Sources& sources) {
    if (!config.settings.hold) return "Hold=no";
    if (config.settings.dry_run) return "DryRun=yes";
    if (!config.slurm.epilog_runs_in_job()) return "";
    for (const auto& pattern : config.slurm.values("Epilog")) sources.add(config.slurm.sibling(pattern));
    for (const auto& part : programs_of(config.slurm, "Epilog")) sources.add(part);
    return epilog_runs_cgreap(config.slurm) ? "" : "PrologFlags=RunInJob is set, and no Epilog= runs cgreap-epilog";
}

void add_cgroups(PluginSettings& plugin, const Config& config) {
    const RootHints hints = root_hints(config);
    const CgroupVersion version = detect_cgroup_version(hints);
    plugin.is_v1 = version == CgroupVersion::v1;
    plugin.v1_memory_mount = hints.mount + "/memory";
    plugin.memory_roots = memory_root_candidates(version, hints);
    plugin.tracks_by_cgroup = config.slurm.value("ProctrackType") == "proctrack/cgroup";
}

void add_devices(PluginSettings& plugin, const Config& config) {
    if (config.slurm.value("GresTypes").empty()) return;
    const auto lines = read_conf_lines(config.slurm.sibling("gres.conf"), plugin.sources);
    for (auto& files : gres_files_of(lines, config.settings.node_name)) append(plugin.device_patterns, files.patterns);
    plugin.knows_devices = true;
}

int run_plugin_settings(const Options& options) {
    Invocation invocation = options.invocation;
    const bool is_for_slurmd = invocation.node_name.empty();
    if (is_for_slurmd) invocation.node_name = parse_slurmd_arguments(read_arguments(Pid{::getppid()})).node_name;

    // A wrong setting stops the holds, and not the rest, so that correcting it needs no restart of slurmd.
    Config config;
    PluginSettings plugin{.shares_host = !invocation.node_name.empty()};
    plugin.sources.add(read_program_path(own_pid()));
    plugin.error = failure_of([&] { config = load_config(invocation); }).value_or("");
    if (!plugin.error.empty()) config = load_usable_config(invocation);
    plugin.sources.add(config.sources);

    const Settings& settings = config.settings;
    plugin.state_dir = settings.state_dir;
    plugin.node = settings.node_name;
    plugin.dry_run = settings.dry_run;
    plugin.debug = settings.debug;
    plugin.job_output = settings.job_output;
    plugin.runs_prolog = settings.needs_prolog();
    if (!settings.dry_run) plugin.job_dirs = settings.job_dirs;
    plugin.has_job_namespaces = config.slurm.has_job_namespaces();
    plugin.reason_against_hold = reason_against_hold(config, plugin.sources);
    if (const auto error = failure_of([&] { add_cgroups(plugin, config); })) plugin.error = *error;
    if (const auto error = failure_of([&] { add_devices(plugin, config); }))
        open_log(config).error("the devices of jobs are unknown, because {}", *error);
    print(to_text(plugin));

    // A reboot has ended the jobs, and may have ended what the node was drained for. No job may come to find that out.
    if (!is_for_slurmd || !plugin.error.empty() || config.node_name_is_guess) return kAllWell;
    const bool is_unsettled = looks_after_node_state(config) && !settled_at_log_size(config.state());
    if (is_unsettled || !jobs_with_waiting_folders(config).empty()) start_in_background(config, {"sweep", "--follow"});
    return kAllWell;
}

}  // namespace

const Command kPluginSettingsCommand{
    .name = "plugin-settings",
    .help = R"(Usage: cgreap plugin-settings

Prints what the plugin needs of cgreap's settings and of Slurm's. The plugin runs this by itself.
)",
    .run = run_plugin_settings,
};

}  // namespace cgreap
