// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/cgroup/roots.h"
#include "common/settings/settings.h"
#include "common/slurm/controller.h"
#include "common/slurm/hooks.h"
#include "common/slurm/log.h"
#include "common/state/store.h"

namespace cgreap {

// What an entry point knows before any file is read.
struct Invocation {
    std::string settings_file;           // --config
    std::vector<std::string> overrides;  // -o
    std::string node_name;               // as slurmd told it
};

// Everything that is configured, by the admin for cgreap or for Slurm. Every entry point loads it the same way.
struct Config {
    Settings settings;
    SlurmConf slurm;
    std::optional<PluginLine> plugin;
    std::string settings_file;  // as given with --config
    Sources sources;
    // Neither slurmd, slurm.conf nor the admin gave the name, so it is only the host's.
    bool node_name_is_guess = false;
    // The settings that no admin has set, and that were found in Slurm's files or on the node.
    std::set<std::string> found_keys;
    // It is the name in the Invocation. The plugin and the epilog can rely on that, and other commands cannot.
    bool node_name_is_from_slurmd = false;

    Store state() const { return {settings.state_dir, settings.node_name}; }
    Store spool() const { return Store::in_spool(settings.spool_dir, settings.node_name); }
};

std::string absolute_path(const std::string& path);
std::string settings_file_of(const Invocation& invocation);

Config load_config(const Invocation& invocation);

// Passes over whatever is wrong. It is good for finding the log, MetricsFile or StateDir, and never for a clean-up.
Config load_usable_config(const Invocation& invocation);

// Stores what this node needs of slurm.conf, so that the hooks of later jobs need not read a large one.
void store_slurm_conf_excerpt(const Config& config);

RootHints root_hints(const Config& config);
Log open_log(const Config& config);
std::string slurm_bin_dir_of(const Config& config);
Controller controller_of(const Config& config);

// The longest that an epilog may hold Slurm up: clear of the timeout at which Slurm drains the node.
Duration longest_epilog(const SlurmConf& slurm);

// For a report on a node whose settings may be wrong or stalled. After a moment it gives the host's name.
std::string node_name_for_report(const Invocation& invocation);

// Starts one of the companion's commands, which is told only where the settings are and which node it is.
void start_in_background(const Config& config, std::vector<std::string> arguments);

// Whether this host may be the node that the settings name. With a wrong name, a drain or resume would hit another
// node.
bool is_own_node_name(const Config& config);

}  // namespace cgreap
