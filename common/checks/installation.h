// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/job/finding.h"
#include "common/settings/config.h"

namespace cgreap {

// What spank_cgreap.so says of itself, read from its bytes: loading it would need Slurm's symbols.
struct PluginBuild {
    std::string slurm_release;
    std::string companion;
};
std::optional<PluginBuild> parse_plugin_build(std::string_view binary);

// "24.11" from "slurm-wlm 24.11.5". Empty if it makes no sense.
std::string parse_slurm_release(std::string_view version_line);

struct Diagnosis {
    std::vector<Finding> findings;
    Config config;
};

// Looks for what keeps cgreap from working, or makes it a risk to Slurm. Changes nothing, and asks no controller.
Diagnosis examine_installation(const Invocation& invocation);

// Settings and scripts outside cgreap that harm jobs, or that keep cgreap from seeing all that a job leaves.
std::vector<Finding> examine_site_habits(const Config& config);

// A name in SpareUsers that the name service does not know.
std::optional<Finding> examine_spare_users(const Settings& settings);

}  // namespace cgreap
