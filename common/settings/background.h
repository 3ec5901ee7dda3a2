// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/settings/config.h"

namespace cgreap {

// Starts one of the companion's commands, which is told only where the settings are and which node it is.
void start_in_background(const Config& config, const std::string& program, std::vector<std::string> arguments);

}  // namespace cgreap
