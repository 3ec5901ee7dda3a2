// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/layout/v1_mounts.h"

#include <map>

#include "common/base/format.h"
#include "common/base/text.h"
#include "common/cgroup/roots.h"
#include "common/proc/mounts.h"
#include "common/proc/process.h"

namespace cgreap {

namespace {

constexpr std::string_view kV1Controllers =
    "cpuset,cpu,cpuacct,blkio,memory,devices,freezer,net_cls,perf_event,net_prio,hugetlb,pids,rdma,misc";

std::vector<std::string> controllers_of_mount(const Mount& mount) {
    std::vector<std::string> controllers;
    if (mount.type != "cgroup") return controllers;
    for (const auto option : split(mount.options, ",")) {
        if (list_has(kV1Controllers, option)) controllers.emplace_back(option);
    }
    return controllers;
}

}  // namespace

std::vector<V1Mount> find_v1_mounts(const std::string& mountpoint) {
    std::map<dev_t, V1Mount> by_device;
    for (const auto& mount : read_mounts(own_pid())) {
        const auto controllers = controllers_of_mount(mount);
        if (controllers.empty()) continue;
        // A hierarchy can be mounted in several places, and Slurm locks the one under its mount point.
        const std::string path =
            is_within(mount.point, mountpoint) ? mount.point : fmt::format("{}/{}", mountpoint, controllers.front());
        const auto dir = Dir::find(path);
        if (dir && dir->status().st_dev == mount.device)
            by_device.try_emplace(mount.device, V1Mount{join(controllers, ","), path});
    }

    std::vector<V1Mount> mounts;
    mounts.reserve(by_device.size());
    for (auto& [device, mount] : by_device) mounts.push_back(std::move(mount));
    return mounts;
}

}  // namespace cgreap
