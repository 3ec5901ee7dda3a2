// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/layout/v1_mounts.h"

#ifdef CGREAP_HAS_LIBCGROUP
#include <libcgroup.h>
#endif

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

// Makes one hierarchy of the controllers that are mounted together.
std::vector<V1Mount> merge_by_hierarchy(const std::vector<V1Mount>& of_each_controller, const std::string& mountpoint) {
    std::map<dev_t, V1Mount> by_device;
    for (const auto& [controller, place] : of_each_controller) {
        if (!list_has(kV1Controllers, controller)) continue;
        // A hierarchy can be mounted in several places, and Slurm locks the one under its mount point.
        const std::string path = is_within(place, mountpoint) ? place : fmt::format("{}/{}", mountpoint, controller);
        const auto dir = Dir::find(path);
        if (!dir || cgroup_version_of(*dir) != CgroupVersion::v1) continue;
        V1Mount& mount = by_device.try_emplace(dir->status().st_dev, V1Mount{controller, path}).first->second;
        if (!list_has(mount.controllers, controller)) mount.controllers += "," + controller;
    }
    std::vector<V1Mount> mounts;
    mounts.reserve(by_device.size());
    for (auto& [device, mount] : by_device) mounts.push_back(std::move(mount));
    return mounts;
}

}  // namespace

std::vector<V1Mount> read_v1_mounts(const std::string& mountpoint) {
    std::vector<V1Mount> of_each_controller;
    for (const auto& mount : read_mounts(own_pid())) {
        if (mount.type != "cgroup") continue;
        for (const auto option : split(mount.options, ","))
            of_each_controller.push_back({std::string(option), mount.point});
    }
    return merge_by_hierarchy(of_each_controller, mountpoint);
}

std::vector<V1Mount> find_v1_mounts(const std::string& mountpoint) {
#ifdef CGREAP_HAS_LIBCGROUP
    // libcgroup's own logger prints to standard output.
    cgroup_set_logger([](void*, int, const char*, va_list) {}, CGROUP_LOG_ERROR, nullptr);
    const int result = cgroup_init();
    if (result == ECGROUPNOTMOUNTED || result == ECGROUPNOTCOMPILED) return {};
    if (result != 0) throw Error(fmt::format("libcgroup cannot list the hierarchies: {}", cgroup_strerror(result)));
    std::vector<V1Mount> of_each_controller;
    void* cursor = nullptr;
    cgroup_mount_point found{};
    for (int code = cgroup_get_controller_begin(&cursor, &found); code == 0;
         code = cgroup_get_controller_next(&cursor, &found))
        of_each_controller.push_back({found.name, found.path});
    cgroup_get_controller_end(&cursor);
    return merge_by_hierarchy(of_each_controller, mountpoint);
#else
    return read_v1_mounts(mountpoint);
#endif
}

}  // namespace cgreap
