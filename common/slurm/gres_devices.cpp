// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/slurm/gres_devices.h"

#include <sys/stat.h>

#include "common/base/text.h"
#include "common/slurm/gres_conf.h"
#include "common/sys/dir.h"

namespace cgreap {
namespace {

// In the order of their numbers, in which nvidia10 comes after nvidia9.
std::map<dev_t, std::string> devices_matching(const std::string& pattern) {
    std::map<dev_t, std::string> devices;
    for (const auto& path : expand_glob(pattern)) {
        struct stat status {};
        if (::stat(path.c_str(), &status) == 0 && S_ISCHR(status.st_mode)) devices.emplace(status.st_rdev, path);
    }
    return devices;
}

}  // namespace

GresDevices find_gres_devices(const SlurmConf& conf, std::string_view node) {
    const auto lines = read_conf_lines(conf.sibling("gres.conf"));
    GresDevices devices;
    for (const auto& pattern : gres_device_patterns(lines, node, "gpu")) {
        for (const auto& [number, path] : devices_matching(pattern)) {
            devices.try_emplace(number, GresDevice{path, static_cast<unsigned>(devices.size())});
        }
    }
    for (const auto& pattern : gres_device_patterns(lines, node)) {
        for (const auto& [number, path] : devices_matching(pattern)) devices.try_emplace(number, GresDevice{path});
    }
    return devices;
}

std::set<dev_t> gpus_in_list(const GresDevices& devices, std::string_view list) {
    std::set<dev_t> numbers;
    for (const auto& [number, device] : devices) {
        if (device.gpu_index && list_has(list, std::to_string(*device.gpu_index))) numbers.insert(number);
    }
    return numbers;
}

}  // namespace cgreap
