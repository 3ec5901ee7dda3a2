// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/slurm/conf_text.h"

namespace cgreap {

// Globs for the device files that gres.conf gives to a node, by name or through AutoDetect.
// With a name, only those of that kind of GRES.
std::vector<std::string> gres_device_patterns(const std::vector<ConfLine>& lines, std::string_view node,
                                              std::string_view name = {});

}  // namespace cgreap
