// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/cgroup/layout.h"

namespace cgreap {

// The processes in a cgroup and below it. Those of another pid namespace are left out.
std::set<Pid> processes_below(const Dir& top);

// Whether any cgroup there lists a process, be it one that this pid namespace cannot see.
bool has_processes_below(const Dir& top);

// Kills those of the processes that are in the cgroup or below it.
void kill_members(const Dir& top, std::span<const Pid> pids);

// Kills the processes in a cgroup and below it, where the kernel has no cgroup.kill. Does not wait.
void kill_by_signal(const Dir& top);

// The part of a JobTree that is the same on v1 and v2.
class OpenTree : public JobTree {
public:
    OpenTree(const Layout& layout, const std::vector<JobDir>& dirs);

    std::vector<Pid> processes() const override;
    std::size_t count_dirs() const override;
    bool has_only_hold() const override;
    std::optional<MemoryUsage> memory() const override;
    std::optional<Bytes> charged_memory() const override;
    MemoryEvents memory_events() const override;
    std::set<CgroupId> memory_cgroups() const override;
    bool try_lock() override;
    std::vector<Pid> lock_holders() const override;
    void kill_only(std::span<const Pid> pids) override;
    std::size_t remove(std::size_t most) override;
    bool is_removed() const override { return branches_.empty(); }

protected:
    struct Branch {
        const Hierarchy* hierarchy;
        std::optional<Dir> user_dir;
        std::string name;
        Dir dir;
        std::uint64_t inode;

        const Dir& parent() const { return user_dir ? *user_dir : hierarchy->root; }

        // False once the directory is removed or renamed, even if another has taken its name.
        bool is_in_place() const;
    };

    const std::vector<Branch>& branches() const { return branches_; }
    std::vector<Branch>& branches() { return branches_; }
    bool has_memory(const Branch& branch) const { return branch.hierarchy == layout_.memory_hierarchy(); }

private:
    const Layout& layout_;
    std::vector<Branch> branches_;
};

// These are for Layout::discover. The last two throw NoSlurmRoot.
std::unique_ptr<Layout> empty_layout(const std::string& mount);

std::unique_ptr<Layout> discover_v1(const RootHints& hints);
std::unique_ptr<Layout> discover_v2(const RootHints& hints);

}  // namespace cgreap
