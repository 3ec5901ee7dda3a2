// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/slurm/slurm_conf.h"

namespace cgreap {

// How Slurm's configuration calls cgreap.

struct PluginLine {
    std::string place;  // FILE:LINE
    bool required = false;
    std::string path;
    std::vector<std::string> arguments;
};

std::string plugstack_path(const SlurmConf& conf);

std::optional<PluginLine> find_plugin_line(const std::vector<ConfLine>& plugstack);
std::optional<PluginLine> read_plugin_line(const SlurmConf& conf);

// Whether an Epilog= is cgreap-epilog, or a script with a line that runs it.
bool epilog_runs_cgreap(const SlurmConf& conf);

}  // namespace cgreap
