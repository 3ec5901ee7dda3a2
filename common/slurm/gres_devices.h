// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <sys/types.h>

#include <map>
#include <set>

#include "common/slurm/slurm_conf.h"

namespace cgreap {

using DeviceSet = std::set<dev_t>;

// The devices that gres.conf gives to this node.
struct GresDevices {
    std::map<dev_t, std::string> paths;
    std::set<DeviceSet> gpus;  // in no order: a GPU's index in Slurm says nothing of its files
};

GresDevices find_gres_devices(const SlurmConf& conf, std::string_view node);

// Those that this process's cgroup lets it use. None of them is opened.
DeviceSet devices_allowed_here(const GresDevices& devices);

// The files of a job's GPUs, from what its cgroup allows and from how many GPUs Slurm has given to it.
// Nothing if the cgroup allows more GPUs than that, as it does without ConstrainDevices.
std::optional<DeviceSet> gpus_of_job(const GresDevices& devices, const DeviceSet& allowed, std::size_t gpu_count);

}  // namespace cgreap
