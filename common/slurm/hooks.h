// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/slurm/slurm_conf.h"

namespace cgreap {

// How Slurm's configuration calls cgreap.

struct PluginLine {
    std::string place;  // FILE:LINE
    bool required = false;
    std::string path;
    std::vector<std::string> arguments;
    // When the epilog of one of these plugins fails, Slurm skips those of all later ones.
    std::vector<std::string> required_ahead;
};

std::string plugstack_path(const SlurmConf& conf);

std::optional<PluginLine> find_plugin_line(const std::vector<ConfLine>& plugstack);
std::optional<PluginLine> read_plugin_line(const SlurmConf& conf, Sources& sources);

// The programs that a key of slurm.conf names, and the scripts that those run, as through run-parts.
std::vector<std::string> programs_of(const SlurmConf& conf, std::string_view key);

// Whether one of those programs has that name, or is a script with a line that runs it.
bool hook_runs(const SlurmConf& conf, std::string_view key, std::string_view name);

inline bool epilog_runs_cgreap(const SlurmConf& conf) { return hook_runs(conf, "Epilog", "cgreap-epilog"); }

// The lines of each script that Epilog= names, without their comments.
std::vector<ConfLine> epilog_script_lines(const SlurmConf& conf);
bool drops_caches(std::string_view line);
bool kills_by_user(std::string_view line);

}  // namespace cgreap
