// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/state/files.h"
#include "common/sys/sources.h"

namespace cgreap {

// All that the plugin knows of cgreap's settings and of Slurm's. The companion works it out.
struct PluginSettings {
    // It holds while these two are unchanged.
    std::vector<std::string> request;  // the companion's arguments and environment
    Sources sources;

    std::string error;  // a wrong setting, or why the companion gave no answer
    std::string state_dir = kDefaultStateDir;
    std::string node;
    bool shares_host = false;  // slurmd was started with -N
    bool dry_run = false;
    bool debug = false;
    bool job_output = false;
    bool runs_prolog = false;
    std::string job_dirs;
    bool has_job_namespaces = false;
    std::string reason_against_hold;

    bool is_v1 = false;
    std::string v1_memory_mount;
    std::vector<std::string> memory_roots;  // where Slurm's root may be, the likeliest first
    bool tracks_by_cgroup = false;
    bool knows_devices = false;
    std::vector<std::string> device_patterns;  // those of gres.conf

    CGREAP_FIELDS(request, sources, error, state_dir, node, shares_host, dry_run, debug, job_output, runs_prolog,
                  job_dirs, has_job_namespaces, reason_against_hold, is_v1, v1_memory_mount, memory_roots,
                  tracks_by_cgroup, knows_devices, device_patterns)
};

}  // namespace cgreap
