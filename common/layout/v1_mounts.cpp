// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/layout/v1_mounts.h"

#include "common/base/error.h"

#if CGREAP_HAS_LIBCGROUP

#include <libcgroup.h>

#include <map>

#include "common/base/format.h"
#include "common/cgroup/roots.h"
#include "common/proc/mounts.h"

namespace cgreap {

std::vector<V1Mount> find_v1_mounts(const std::string& mountpoint) {
    // libcgroup's own logger prints to stdout.
    cgroup_set_logger([](void*, int, const char*, va_list) {}, CGROUP_LOG_ERROR, nullptr);
    if (const int code = cgroup_init(); code != 0) {
        throw NoSlurmRoot(fmt::format(": cannot list the cgroup v1 hierarchies: {}", cgroup_strerror(code)));
    }
    std::map<dev_t, V1Mount> by_device;
    void* cursor = nullptr;
    cgroup_mount_point found{};
    for (int code = cgroup_get_controller_begin(&cursor, &found); code == 0;
         code = cgroup_get_controller_next(&cursor, &found)) {
        // A hierarchy can be mounted in several places, and Slurm locks the one under its mount point.
        const std::string path =
            is_within(found.path, mountpoint) ? found.path : fmt::format("{}/{}", mountpoint, found.name);
        const auto dir = Dir::find(path);
        if (!dir || cgroup_version_of(*dir) != CgroupVersion::v1) continue;
        const auto [entry, is_new] = by_device.try_emplace(dir->status().st_dev, V1Mount{found.name, path});
        if (!is_new) entry->second.controllers += fmt::format(",{}", found.name);
    }
    cgroup_get_controller_end(&cursor);

    std::vector<V1Mount> mounts;
    mounts.reserve(by_device.size());
    for (auto& [device, mount] : by_device) mounts.push_back(std::move(mount));
    return mounts;
}

}  // namespace cgreap

#else

namespace cgreap {

std::vector<V1Mount> find_v1_mounts(const std::string& /*mountpoint*/) {
    throw Error("this node uses cgroup v1, and this cgreap was built without libcgroup, for cgroup v2 only");
}

}  // namespace cgreap

#endif
