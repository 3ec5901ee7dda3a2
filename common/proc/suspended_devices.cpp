// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/proc/suspended_devices.h"

#include "common/base/text.h"
#include "common/proc/mounts.h"
#include "common/sys/dir.h"

namespace cgreap {

namespace {

void add_with_holders(std::map<dev_t, std::string>& devices, const std::string& top, const std::string& name) {
    for (std::vector<std::string> unvisited{top}; !unvisited.empty();) {
        const std::string folder = std::move(unvisited.back());
        unvisited.pop_back();
        const dev_t number = parse_device_number(read_file(folder + "/dev").value_or(""), 10);
        if (!devices.emplace(number, name).second) continue;
        for (auto& holder : expand_glob(folder + "/holders/*")) unvisited.push_back(std::move(holder));
    }
}

}  // namespace

std::map<dev_t, std::string> find_suspended_devices() {
    std::map<dev_t, std::string> devices;
    for (const auto& folder : expand_glob("/sys/block/dm-*")) {
        if (trim(read_file(folder + "/dm/suspended").value_or("")) != "1") continue;
        add_with_holders(devices, folder, std::string(trim(read_file(folder + "/dm/name").value_or(""))));
    }
    return devices;
}

}  // namespace cgreap
