// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <string>
#include <vector>

namespace cgreap {

struct V1Mount {
    std::string controllers;  // "cpu,cpuacct"
    std::string path;
};

// The v1 hierarchies under Slurm's CgroupMountpoint, each once. A build that has libcgroup asks it for them.
std::vector<V1Mount> find_v1_mounts(const std::string& mountpoint);

// The same from mountinfo, which serves the builds that cannot have libcgroup.
std::vector<V1Mount> read_v1_mounts(const std::string& mountpoint);

}  // namespace cgreap
