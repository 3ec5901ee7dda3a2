// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <memory>

#include "common/cgroup/reclaim.h"
#include "common/cgroup/roots.h"
#include "common/proc/page_owners.h"

namespace cgreap {

enum class Occupancy { gone, empty, populated };

// What a cleanup has to know of the differences between v1 and v2.
struct CgroupTraits {
    // A held directory has another name, so that no later run of the job can inherit it.
    bool hold_renames = false;
    // A reclaim is one write that only a signal stops. It waits for writeback, and swaps if it can.
    bool reclaim_is_forced = false;
    // The OOM kills in a step are forgotten with its directory.
    bool forgets_kills = false;
};

inline constexpr CgroupTraits kV1Traits{.hold_renames = true, .reclaim_is_forced = true, .forgets_kills = true};
inline constexpr CgroupTraits kV2Traits;

// One job's directories in all hierarchies, held open. It does as told: whether the job is dead is not its business.
class JobTree {
public:
    JobTree() = default;
    JobTree(const JobTree&) = delete;
    JobTree& operator=(const JobTree&) = delete;
    virtual ~JobTree() = default;

    virtual Occupancy occupancy() const = 0;
    virtual std::vector<Pid> processes() const = 0;
    virtual std::size_t count_dirs() const = 0;
    // Whether nothing is left but what cgreap holds on purpose. On v1 that is in one hierarchy.
    virtual bool has_only_hold() const = 0;
    virtual std::optional<MemoryUsage> memory() const = 0;
    // The same as memory()->total, without having the kernel add up all its statistics.
    virtual std::optional<Bytes> charged_memory() const = 0;
    virtual MemoryEvents memory_events() const = 0;
    virtual std::set<CgroupId> memory_cgroups() const = 0;

    // Keeps other cgreap processes off, for as long as this object or a child process that has it lives.
    virtual bool try_lock() = 0;
    virtual std::vector<Pid> lock_holders() const = 0;

    virtual void kill() = 0;
    virtual void kill_only(std::span<const Pid> pids) = 0;
    virtual void wait_until_empty(Deadline deadline) const = 0;

    // Readies the tree for a reclaim or a wait: no slurmstepd of a later run can then remove its memory directory.
    // False if the kernel has no room for the hold.
    virtual bool hold() = 0;
    virtual bool is_held() const = 0;

    virtual void reclaim(const KeepGoing& keep_going, unsigned writers) = 0;

    // Removes up to `most` directories, children first. Returns how many.
    virtual std::size_t remove(std::size_t most) = 0;
    virtual bool is_removed() const = 0;
};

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
    // On a node without a Slurm root, the layout has no hierarchy and no job.
    static std::unique_ptr<Layout> discover(const RootHints& hints);

    Layout(std::vector<Hierarchy> hierarchies, std::string mount)
        : hierarchies_(std::move(hierarchies)), mount_(std::move(mount)) {}
    virtual ~Layout() = default;

    // Without a Slurm root the node shows no cgroup. That is an error for whatever would call it clean.
    bool has_root() const { return !missing_root_; }
    void require_root() const;

    virtual CgroupVersion version() const = 0;
    CgroupTraits traits() const { return version() == CgroupVersion::v1 ? kV1Traits : kV2Traits; }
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
    const std::string& mount() const { return mount_; }
    const Hierarchy* memory_hierarchy() const;

    // Whether the root has the node's name in it, so that other slurmd may share the host.
    bool root_is_named(std::string_view node) const;

    void require_writable() const;
    virtual std::optional<SlurmLock> try_lock() const;
    std::vector<Pid> lock_holders() const;
    std::optional<Dir> open_dir(const JobDir& dir) const;

    std::optional<MemoryUsage> memory_at_root() const;

    // Memory that is charged to the root and to no directory below it that could own it.
    std::optional<Bytes> stranded_memory() const;

private:
    std::vector<Hierarchy> hierarchies_;
    std::string mount_;
    std::optional<std::string> missing_root_;  // what was looked for
};

}  // namespace cgreap
