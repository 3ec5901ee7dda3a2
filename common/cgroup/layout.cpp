// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/cgroup/layout.h"

#include "common/cgroup/open_tree.h"
#include "common/proc/cgroup_path.h"
#include "common/proc/open_files.h"
#include "common/sys/lists.h"

namespace cgreap {

std::unique_ptr<Layout> Layout::discover(const RootHints& hints) {
    try {
        return detect_cgroup_version(hints) == CgroupVersion::v2 ? discover_v2(hints) : discover_v1(hints);
    } catch (const NoSlurmRoot& error) {
        auto layout = empty_layout(hints.mount);
        layout->missing_root_ = error.what();
        return layout;
    }
}

void Layout::require_root() const {
    if (missing_root_) throw Error(*missing_root_);
}

const Hierarchy* Layout::memory_hierarchy() const {
    for (const auto& hierarchy : hierarchies_) {
        if (hierarchy.controllers.empty() || list_has(hierarchy.controllers, "memory")) return &hierarchy;
    }
    return nullptr;
}

bool Layout::root_is_named(std::string_view node) const {
    if (hierarchies_.empty()) return false;
    return std::ranges::all_of(hierarchies_, [&](const Hierarchy& hierarchy) {
        const auto name = base_name(hierarchy.root.path());
        return name == fmt::format("slurm_{}", node) || name == fmt::format("{}_slurmstepd.scope", node);
    });
}

void Layout::require_writable() const {
    for (const auto& hierarchy : hierarchies_) {
        if (hierarchy.root.read_only()) throw Error("{} is mounted read-only", escape(hierarchy.root.path()));
    }
}

// Each lock gets a descriptor of its own, so that no child forked earlier can keep it alive.
std::optional<SlurmLock> Layout::try_lock() const {
    SlurmLock held;
    for (const auto& hierarchy : hierarchies_) {
        held.push_back(hierarchy.locked_by_slurm.reopen());
        if (!cgreap::try_lock(held.back().fd())) return std::nullopt;
    }
    return held;
}

std::vector<Pid> Layout::lock_holders() const {
    std::vector<Pid> holders;
    for (const auto& hierarchy : hierarchies_) append(holders, flock_holders(hierarchy.locked_by_slurm));
    return holders;
}

std::optional<Dir> Layout::open_dir(const JobDir& dir) const {
    const Dir& root = hierarchies_[dir.hierarchy].root;
    return root.child(dir.user_dir ? fmt::format("{}/{}", user_dir_name(*dir.user_dir), dir.name) : dir.name);
}

std::optional<MemoryUsage> Layout::memory_at_root() const {
    const Hierarchy* memory = memory_hierarchy();
    return memory != nullptr ? read_memory_usage(version(), memory->root) : std::nullopt;
}

std::optional<Bytes> Layout::stranded_memory() const {
    const Hierarchy* memory = memory_hierarchy();
    const auto total_of = [&](const std::optional<Dir>& dir) {
        return dir ? read_memory_usage(version(), *dir).value_or(MemoryUsage{}).total : Bytes{};
    };
    const auto at_root = memory_at_root();
    if (!at_root) return std::nullopt;
    Bytes owned;
    for (const auto& entry : memory->root.subdirectories()) {
        const auto child = memory->root.child(entry);
        if (!child || !parse_user_dir_name(entry.name)) {
            owned += total_of(child);
            continue;
        }
        for (const auto& job : child->subdirectories()) owned += total_of(child->child(job));
    }
    return at_root->total - owned;
}

}  // namespace cgreap
