// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/node/finding.h"
#include "common/settings/config.h"

namespace cgreap {

// Settings and scripts outside cgreap that harm jobs, or that keep cgreap from seeing all that a job leaves.
std::vector<Finding> examine_site_habits(const Config& config);

}  // namespace cgreap
