// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/base/error.h"
#include "common/cgroup/memory.h"
#include "common/sys/dir.h"

namespace cgreap {

// Slurm has made no cgroup for this node, or keeps them elsewhere.
class NoSlurmRoot : public Error {
public:
    explicit NoSlurmRoot(const std::string& detail) : Error("no Slurm root found" + detail) {}
};

// What the configuration says about where Slurm keeps this node's jobs.
struct RootHints {
    std::string node;
    std::string mount;  // CgroupMountpoint
    std::string slice;  // CgroupSlice
    std::string root;   // CgroupRoot, if the admin set it
};

std::optional<CgroupVersion> cgroup_version_of(const Dir& dir);

// Hybrid counts as v1, as it does for Slurm.
CgroupVersion detect_cgroup_version(const RootHints& hints);

// Where the root may be, likeliest first: absolute paths on v2, paths within each hierarchy on v1.
std::vector<std::string> v2_root_candidates(const RootHints& hints);
std::vector<std::string> v1_root_candidates(const RootHints& hints);

// The first candidate that exists on a cgroup filesystem of that version.
std::optional<Dir> find_root(CgroupVersion version, const std::string& prefix,
                             const std::vector<std::string>& candidates);

// The root in the hierarchy that has the memory controller on v1, and the only one on v2.
std::optional<Dir> find_memory_root(CgroupVersion version, const RootHints& hints);

}  // namespace cgreap
