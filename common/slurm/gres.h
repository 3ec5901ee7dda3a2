// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/slurm/slurm_conf.h"

namespace cgreap {

// Device files that gres.conf gives to a node, by name or through AutoDetect.
struct GresFiles {
    std::vector<std::string> patterns;  // globs
    bool is_gpu = false;
    bool is_one_unit = false;  // MultipleFiles: all of them together are one GRES

    bool operator==(const GresFiles&) const = default;
};

std::vector<GresFiles> gres_files_of(const std::vector<ConfLine>& lines, std::string_view node);

// The devices that gres.conf gives to this node.
struct GresDevices {
    std::map<dev_t, std::string> paths;
    std::set<DeviceSet> gpus;  // in no order: a GPU's index in Slurm says nothing of its files
};

GresDevices find_gres_devices(const SlurmConf& conf, std::string_view node);

// The files of a job's GPUs, from what its cgroup allows and from how many GPUs Slurm has given to it.
// Nothing if the cgroup allows more GPUs than that, as it does without ConstrainDevices.
std::optional<DeviceSet> gpus_of_job(const GresDevices& devices, const DeviceSet& allowed, std::size_t gpu_count);

}  // namespace cgreap
