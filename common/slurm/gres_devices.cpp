// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/slurm/gres_devices.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "common/slurm/gres_conf.h"
#include "common/sys/dir.h"

namespace cgreap {
namespace {

std::map<dev_t, std::string> devices_matching(const std::vector<std::string>& patterns) {
    std::map<dev_t, std::string> devices;
    for (const auto& pattern : patterns) {
        for (const auto& path : expand_glob(pattern)) {
            struct stat status {};
            if (::stat(path.c_str(), &status) == 0 && S_ISCHR(status.st_mode)) devices.emplace(status.st_rdev, path);
        }
    }
    return devices;
}

}  // namespace

GresDevices find_gres_devices(const SlurmConf& conf, std::string_view node) {
    GresDevices devices;
    for (const auto& files : gres_files_of(read_conf_lines(conf.sibling("gres.conf")), node)) {
        DeviceSet numbers;
        for (const auto& [number, path] : devices_matching(files.patterns)) {
            devices.paths.emplace(number, path);
            numbers.insert(number);
            if (files.is_gpu && !files.is_one_unit) devices.gpus.insert({number});
        }
        if (files.is_gpu && files.is_one_unit && !numbers.empty()) devices.gpus.insert(numbers);
    }
    return devices;
}

DeviceSet devices_allowed_here(const GresDevices& devices) {
    DeviceSet allowed;
    for (const auto& [number, path] : devices.paths) {
        // The kernel asks the cgroup's device rules for this call too, even of root. No other check gives EPERM.
        if (::access(path.c_str(), R_OK) == 0 || errno != EPERM) allowed.insert(number);
    }
    return allowed;
}

std::optional<DeviceSet> gpus_of_job(const GresDevices& devices, const DeviceSet& allowed, std::size_t gpu_count) {
    DeviceSet files;
    std::size_t allowed_gpus = 0;
    for (const auto& gpu : devices.gpus) {
        if (!std::ranges::includes(allowed, gpu)) continue;
        ++allowed_gpus;
        files.insert(gpu.begin(), gpu.end());
    }
    if (allowed_gpus > gpu_count) return std::nullopt;
    return files;
}

}  // namespace cgreap
