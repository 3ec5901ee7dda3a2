// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <sys/types.h>

#include <array>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "common/slurm/slurm_conf.h"

namespace cgreap {

struct GresDevice {
    std::string path;
    std::optional<unsigned> gpu_index;  // as in SLURM_JOB_GPUS
};

// The devices that gres.conf gives to this node, by their numbers.
using GresDevices = std::map<dev_t, GresDevice>;
GresDevices find_gres_devices(const SlurmConf& conf, std::string_view node);

// The devices in a list such as SLURM_JOB_GPUS, "0,2".
std::set<dev_t> gpus_in_list(const GresDevices& devices, std::string_view list);

}  // namespace cgreap
