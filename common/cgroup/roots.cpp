// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/cgroup/roots.h"

#include <linux/magic.h>

#include "common/base/error.h"
#include "common/base/format.h"
#include "common/base/text.h"
#include "common/proc/mounts.h"
#include "common/proc/process.h"
#include "common/slurm/cgroup_names.h"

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

}  // namespace

std::optional<CgroupVersion> cgroup_version_of(const Dir& dir) {
    // CGROUP2_SUPER_MAGIC, which the headers of EL7 lack.
    constexpr std::int64_t kCgroup2Magic = 0x63677270;
    switch (dir.filesystem_type()) {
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
    if (!hints.root.empty() && !version)
        throw Error(fmt::format("CgroupRoot {} is not on a cgroup filesystem", escape(hints.root)));
    if (is_in_root_of_other_node(hints.root, hints.node)) {
        throw Error(
            fmt::format("CgroupRoot {} is not node {}'s; set NodeName to match", escape(hints.root), hints.node));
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
    if (!is_within(hints.root, hints.mount) || slash == std::string::npos) {
        throw Error(fmt::format("on cgroup v1, CgroupRoot must be below {}/CONTROLLER", escape(hints.mount)));
    }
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

std::optional<Dir> find_memory_root(CgroupVersion version, const RootHints& hints) {
    if (version == CgroupVersion::v2) return find_root(version, "", v2_root_candidates(hints));
    return find_root(version, hints.mount + "/memory", v1_root_candidates(hints));
}

}  // namespace cgreap
