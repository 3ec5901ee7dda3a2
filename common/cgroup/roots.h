// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/cgroup/counters.h"
#include "common/sys/error.h"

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

// Where the root may be in the hierarchy that has the memory controller on v1, and in the only one on v2.
std::vector<std::string> memory_root_candidates(CgroupVersion version, const RootHints& hints);

struct V1Mount {
    std::string controllers;  // "cpu,cpuacct"
    std::string path;
};

// The v1 hierarchies under Slurm's CgroupMountpoint, each once. A build that has libcgroup asks it for them.
std::vector<V1Mount> find_v1_mounts(const std::string& mountpoint);

// The same from mountinfo, which serves the builds that cannot have libcgroup.
std::vector<V1Mount> read_v1_mounts(const std::string& mountpoint);

}  // namespace cgreap
