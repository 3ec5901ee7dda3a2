// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "common/base/ids.h"
#include "common/cgroup/memory.h"
#include "common/cgroup/reclaim.h"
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

    virtual CgroupTraits traits() const = 0;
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

}  // namespace cgreap
