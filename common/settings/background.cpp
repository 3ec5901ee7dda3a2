// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/settings/background.h"

#include "common/sys/child.h"
#include "common/sys/dir.h"

namespace cgreap {

void start_in_background(const Config& config, const std::string& program, std::vector<std::string> arguments) {
    arguments.insert(arguments.begin(), program);
    if (!config.settings_file.empty()) arguments.push_back("--config=" + absolute_path(config.settings_file));
    std::vector<std::string> environment{"SLURMD_NODENAME=" + config.settings.node_name};
    if (!config.slurm.path().empty()) environment.push_back("SLURM_CONF=" + absolute_path(config.slurm.path()));
    start_detached(arguments, environment);
}

}  // namespace cgreap
