// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/cgroup/open_tree.h"

#include "common/cgroup/hold.h"
#include "common/proc/open_files.h"
#include "common/sys/lists.h"
#include "common/sys/walk.h"

namespace cgreap {
namespace {

// Removes the cgroups below `top`, children first, until `removed` reaches `most`. Busy ones are passed over.
void remove_cgroups_below(const Dir& top, std::size_t& removed, std::size_t most) {
    FolderVisitor visitor{.keep_going = [&] { return removed < most; }};
    // Most cgroups have no children, and an rmdir that fails costs less than a listing of the control files.
    visitor.on_entry = [&](const Dir& parent, const DirEntry& entry, bool is_cgroup) {
        return is_cgroup && removed < most && !remove_cgroup(parent, entry.name, removed);
    };
    visitor.after_folder = [&](const Dir& parent, const std::string& name) { remove_cgroup(parent, name, removed); };
    walk_folder(top, visitor);
}

}  // namespace

OpenTree::OpenTree(const Layout& layout, const std::vector<JobDir>& dirs) : layout_(layout) {
    for (const auto& place : dirs) {
        const Hierarchy& hierarchy = layout.hierarchies()[place.hierarchy];
        auto user_dir = place.user_dir ? hierarchy.root.child(user_dir_name(*place.user_dir)) : std::nullopt;
        if (place.user_dir && !user_dir) continue;
        auto dir = (user_dir ? *user_dir : hierarchy.root).child(place.name);
        if (!dir) continue;
        const auto status = dir->status();
        if (status.st_dev != hierarchy.root.status().st_dev || (place.inode != 0 && status.st_ino != place.inode))
            throw Error("{} is a mount point, or was made anew a moment ago", escape(dir->path()));
        branches_.push_back({&hierarchy, std::move(user_dir), place.name, std::move(*dir), status.st_ino});
    }
}

bool OpenTree::Branch::is_in_place() const {
    const auto named = parent().status_of(name);
    return named && named->st_ino == inode;
}

std::vector<Pid> OpenTree::processes() const {
    std::set<Pid> pids;
    for (const auto& branch : branches_) pids.merge(processes_below(branch.dir));
    return {pids.begin(), pids.end()};
}

std::size_t OpenTree::count_dirs() const {
    std::size_t count = 0;
    for (const auto& branch : branches_) for_each_folder(branch.dir, [&](const Dir&) { ++count; });
    return count;
}

bool OpenTree::has_only_hold() const {
    return std::ranges::all_of(branches_, [](const Branch& branch) {
        return is_set_aside(branch.name) || (has_hold(branch.dir) && branch.dir.subdirectories().size() == 1);
    });
}

std::optional<MemoryUsage> OpenTree::memory() const {
    std::optional<MemoryUsage> sum;
    for (const auto& branch : branches_) {
        const auto usage = has_memory(branch) ? read_memory_usage(layout_.version(), branch.dir) : std::nullopt;
        if (usage) sum = sum.value_or(MemoryUsage{}) += *usage;
    }
    return sum;
}

std::optional<Bytes> OpenTree::charged_memory() const {
    std::optional<Bytes> sum;
    for (const auto& branch : branches_) {
        const auto charged = has_memory(branch) ? read_charged_memory(layout_.version(), branch.dir) : std::nullopt;
        if (charged) sum = sum.value_or(Bytes{}) + *charged;
    }
    return sum;
}

// Of the latest run only. SLUIDs sort by time, and what is set aside belongs to an earlier run.
MemoryEvents OpenTree::memory_events() const {
    const Branch* latest = nullptr;
    for (const auto& branch : branches_) {
        if (!has_memory(branch) || is_set_aside(branch.name)) continue;
        if (latest == nullptr || branch.name > latest->name) latest = &branch;
    }
    return latest != nullptr ? read_memory_events(layout_.version(), latest->dir) : MemoryEvents{};
}

std::set<CgroupId> OpenTree::memory_cgroups() const {
    std::set<CgroupId> cgroups;
    for (const auto& branch : branches_) {
        if (!has_memory(branch)) continue;
        for_each_folder(branch.dir, [&](const Dir& cgroup) { cgroups.insert(CgroupId{cgroup.status().st_ino}); });
    }
    return cgroups;
}

bool OpenTree::try_lock() {
    return std::ranges::all_of(branches_, [](const Branch& branch) { return try_lock_job_dir(branch.dir); });
}

std::vector<Pid> OpenTree::lock_holders() const {
    std::vector<Pid> holders;
    for (const auto& branch : branches_) append(holders, flock_holders(branch.dir));
    std::erase(holders, own_pid());
    return holders;
}

void OpenTree::kill_only(std::span<const Pid> pids) {
    for (const auto& branch : branches_) kill_members(branch.dir, pids);
}

std::size_t OpenTree::remove(std::size_t most) {
    std::size_t count = 0;
    std::erase_if(branches_, [&](const Branch& branch) {
        if (!branch.is_in_place()) return true;
        remove_cgroups_below(branch.dir, count, most);
        return count < most && remove_cgroup(branch.parent(), branch.name, count);
    });
    return count;
}

}  // namespace cgreap
