// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <string>
#include <vector>

#include "common/slurm/conf_text.h"

namespace cgreap {

// Device files that gres.conf gives to a node, by name or through AutoDetect.
struct GresFiles {
    std::vector<std::string> patterns;  // globs
    bool is_gpu = false;
    bool is_one_unit = false;  // MultipleFiles: all of them together are one GRES

    bool operator==(const GresFiles&) const = default;
};

std::vector<GresFiles> gres_files_of(const std::vector<ConfLine>& lines, std::string_view node);

}  // namespace cgreap
