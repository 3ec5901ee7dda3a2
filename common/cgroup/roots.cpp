// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/cgroup/roots.h"

#include <linux/magic.h>

#include "common/proc/mounts.h"
#include "common/proc/services.h"
#include "common/sys/lists.h"

#ifdef CGREAP_HAS_LIBCGROUP
#include <libcgroup.h>
#endif

namespace cgreap {
namespace {

// In a container Slurm builds its tree beside PID 1's cgroup.
std::string container_prefix(const std::string& mount) {
    std::string prefix(dir_name(path_in(read_memberships(Pid{1}), "").value_or("/")));
    if (prefix == "/" || contains(prefix, "/..")) return "";
    const auto mounted = mount_of(read_mounts(own_pid()), mount);
    if (mounted && mounted->root != "/")
        return is_within(prefix, mounted->root) ? prefix.substr(mounted->root.size()) : "";
    return prefix;
}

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
    return transformed(by_device, [](const auto& hierarchy) { return hierarchy.second; });
}

}  // namespace

std::optional<CgroupVersion> cgroup_version_of(const Dir& dir) {
    // CGROUP2_SUPER_MAGIC, which the headers of EL7 lack.
    constexpr std::int64_t kCgroup2Magic = 0x63677270;
    switch (dir.filesystem().f_type) {
        case kCgroup2Magic: return CgroupVersion::v2;
        case CGROUP_SUPER_MAGIC: return CgroupVersion::v1;
        default: return std::nullopt;
    }
}

CgroupVersion detect_cgroup_version(const RootHints& hints) {
    const auto dir = Dir::find(hints.root.empty() ? hints.mount : hints.root);
    if (!dir)
        throw NoSlurmRoot(fmt::format(": {} does not exist", escape(hints.root.empty() ? hints.mount : hints.root)));
    const auto version = cgroup_version_of(*dir);
    if (!hints.root.empty() && !version) throw Error("CgroupRoot {} is not on a cgroup filesystem", escape(hints.root));
    if (is_in_root_of_other_node(hints.root, hints.node)) {
        throw Error("CgroupRoot {} is not node {}'s; set NodeName to match", escape(hints.root), hints.node);
    }
    return version.value_or(CgroupVersion::v1);
}

std::vector<std::string> v2_root_candidates(const RootHints& hints) {
    if (!hints.root.empty()) return {hints.root};
    std::vector<std::string> prefixes{container_prefix(hints.mount)};
    if (!prefixes.front().empty()) prefixes.emplace_back();  // Slurm 22.05 knows no prefix
    std::vector<std::string> candidates;
    for (const auto& prefix : prefixes) {
        candidates.push_back(fmt::format("{}{}/{}/{}_slurmstepd.scope", hints.mount, prefix, hints.slice, hints.node));
        candidates.push_back(fmt::format("{}{}/{}/slurmstepd.scope", hints.mount, prefix, hints.slice));
    }
    return candidates;
}

std::vector<std::string> v1_root_candidates(const RootHints& hints) {
    if (hints.root.empty()) return {"/slurm_" + hints.node, "/slurm"};
    // CgroupRoot names the root in one hierarchy, and it has the same place in the others.
    const std::string controller_and_path = hints.root.substr(std::min(hints.mount.size() + 1, hints.root.size()));
    const auto slash = controller_and_path.find('/');
    if (!is_within(hints.root, hints.mount) || slash == std::string::npos)
        throw Error("on cgroup v1, CgroupRoot must be below {}/CONTROLLER", escape(hints.mount));
    return {controller_and_path.substr(slash)};
}

std::optional<Dir> find_root(CgroupVersion version, const std::string& prefix,
                             const std::vector<std::string>& candidates) {
    for (const auto& candidate : candidates) {
        auto dir = Dir::find(prefix + candidate);
        if (dir && cgroup_version_of(*dir) == version) return dir;
    }
    return std::nullopt;
}

std::vector<std::string> memory_root_candidates(CgroupVersion version, const RootHints& hints) {
    if (version == CgroupVersion::v2) return v2_root_candidates(hints);
    return transformed(v1_root_candidates(hints), [&](const auto& root) { return hints.mount + "/memory" + root; });
}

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
    if (result != 0) throw Error("libcgroup cannot list the hierarchies: {}", cgroup_strerror(result));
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
