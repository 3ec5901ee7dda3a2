// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/cgroup/roots.h"
#include "common/layout/job_tree.h"

namespace cgreap {

struct Hierarchy {
    std::string controllers;  // as in /proc/PID/cgroup: empty on v2
    Dir root;                 // Slurm's directory for this node
    Dir locked_by_slurm;      // v1: the mount's top; v2: the root itself
};

// Where one directory of a job is.
struct JobDir {
    std::size_t hierarchy = 0;
    std::optional<Uid> user_dir;  // v1 has a level for the user
    std::string name;
    std::uint64_t inode = 0;  // as listed, or 0 if it was looked up by name
};

// Slurm's own flocks. While they are held, no step on the node can start or end.
using SlurmLock = std::vector<Dir>;

struct MemcgCensus {
    std::uint64_t live = 0;
    std::uint64_t dying = 0;
};

// This node's share of the cgroup filesystems. v1 and v2 differ behind it.
class Layout {
public:
    // Throws NoSlurmRoot if there is none.
    static std::unique_ptr<Layout> discover(const RootHints& hints);

    explicit Layout(std::vector<Hierarchy> hierarchies) : hierarchies_(std::move(hierarchies)) {}
    Layout(const Layout&) = delete;
    Layout& operator=(const Layout&) = delete;
    virtual ~Layout() = default;

    virtual CgroupVersion version() const = 0;
    virtual std::vector<JobDir> list_job_dirs() const = 0;
    virtual std::vector<JobDir> find_job_dirs(JobId job, const std::vector<std::string>& sluids) const = 0;
    virtual std::unique_ptr<JobTree> open(const std::vector<JobDir>& dirs) const = 0;

    // Removes the empty uid_N of v1.
    virtual void remove_empty_user_dirs() const = 0;

    // Moves this process to the top of every hierarchy. In a job's cgroup it would keep the job busy, and in
    // slurmd's it would keep systemd from starting slurmd again.
    virtual void move_self_to_top() const = 0;

    // The memory cgroups of the whole machine.
    virtual MemcgCensus count_memcgs() const = 0;

    // What is charged to a unit, given its path in systemd's hierarchy. Nothing if it has no memory cgroup of its own,
    // or if jobs may be charged there too.
    virtual std::optional<MemoryUsage> memory_of_unit(const std::string& path) const = 0;

    // Reclaims at the root, which reaches every job on the node too. Can block.
    virtual void reclaim_at_root(const KeepGoing& keep_going) const = 0;

    const std::vector<Hierarchy>& hierarchies() const { return hierarchies_; }
    const Hierarchy* memory_hierarchy() const;

    // Whether the root has the node's name in it, so that other slurmd may share the host.
    bool root_is_named(std::string_view node) const;

    void require_writable() const;
    std::optional<SlurmLock> try_lock() const;
    std::vector<Pid> lock_holders() const;
    std::optional<Dir> open_dir(const JobDir& dir) const;
    std::string path_of(const JobDir& dir) const;

    std::optional<MemoryUsage> memory_at_root() const;

    // Memory that is charged to the root and to no directory below it that could own it.
    std::optional<Bytes> stranded_memory() const;

private:
    std::vector<Hierarchy> hierarchies_;
};

// For a node without a Slurm root. It has no hierarchy and no job.
std::unique_ptr<Layout> empty_layout(const std::string& mount);

std::unique_ptr<Layout> discover_v1(const RootHints& hints);
std::unique_ptr<Layout> discover_v2(const RootHints& hints);

}  // namespace cgreap
