// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/cgroup/roots.h"
#include "common/settings/settings.h"
#include "common/slurm/controller.h"
#include "common/slurm/hooks.h"
#include "common/slurm/log.h"
#include "common/slurm/slurm_conf.h"

namespace cgreap {

// What an entry point knows before any file is read.
struct Invocation {
    std::string settings_file;           // --config
    std::vector<std::string> overrides;  // -o
    std::string node_name;               // as slurmd told it
    std::string spool_dir;
};

// Everything that is configured, by the admin for cgreap or for Slurm. Every entry point loads it the same way.
struct Config {
    Settings settings;
    SlurmConf slurm;
    std::optional<PluginLine> plugin;
    std::string settings_file;  // as given with --config
    // Neither slurmd, slurm.conf nor the admin gave the name, so it is only the host's.
    bool node_name_is_guess = false;
    // The settings that no admin has set, and that were found in Slurm's files or on the node.
    std::set<std::string> found_keys;
    // It is the name in the Invocation. The plugin and the epilog can rely on that, and other commands cannot.
    bool node_name_is_from_slurmd = false;
};

std::string settings_file_of(const Invocation& invocation);

Config load_config(const Invocation& invocation);

// Passes over whatever is wrong. It is good for finding the log, MetricsFile or StateDir, and never for a clean-up.
Config load_usable_config(const Invocation& invocation);

RootHints root_hints(const Config& config);
Log open_log(const Config& config);
std::string slurm_bin_dir_of(const Config& config);
Controller controller_of(const Config& config);

// The longest that an epilog may hold Slurm up: clear of the timeout at which Slurm drains the node.
Duration longest_epilog(const SlurmConf& slurm);

// For a report on a node whose settings may be wrong or stalled. After a moment it gives the host's name.
std::string node_name_for_report(const Invocation& invocation);

}  // namespace cgreap
