// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/node/finding.h"
#include "common/settings/config.h"

namespace cgreap {

// Settings and scripts outside cgreap that harm jobs, or that keep cgreap from seeing all that a job leaves.
std::vector<Finding> examine_site_habits(const Config& config);

// A name in SpareUsers that the name service does not know.
std::optional<Finding> examine_spare_users(const Settings& settings);

}  // namespace cgreap
