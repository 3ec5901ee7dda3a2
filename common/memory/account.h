// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <optional>
#include <vector>

#include "common/cgroup/memory.h"
#include "common/memory/kernel_figures.h"
#include "common/outcome/memory_holder.h"

namespace cgreap {

// What the node's memory is used for. The holders add up to the total.
struct MemoryAccount {
    Bytes total;
    std::optional<Bytes> handed_out;    // RealMemory less MemSpecLimit; nothing if slurm.conf does not list the node
    std::vector<MemoryHolder> holders;  // the largest first

    Bytes size_of(MemoryPart part) const;
    // True of what running jobs have or may have, what is free, and what the kernel would give back.
    bool counts_for_jobs(MemoryPart part) const;
    Bytes for_jobs() const;
    Bytes shortfall() const { return handed_out.value_or(Bytes{}) - for_jobs(); }

    static void each_field(auto& account, auto visit) {
        visit("total", account.total);
        visit("handed_out", account.handed_out);
        visit("holders", account.holders);
    }
};

struct NamedUsage {
    std::string name;
    MemoryUsage usage;
};

struct NamedSize {
    std::string name;
    Bytes size;
};

// What was measured. The figures overlap, and are not all of the same moment.
struct AccountFacts {
    KernelFigures node;
    std::optional<Bytes> handed_out;
    std::vector<NamedUsage> running_jobs;
    std::vector<NamedUsage> ended_jobs;  // those that still have a cgroup
    Bytes stranded_shared;               // the shared memory of those that have none
    std::vector<NamedSize> leftovers;    // whose that is, where it is known
    std::vector<NamedUsage> units;
    std::vector<NamedSize> tmpfs_mounts;
    bool has_job_without_memory_cgroup = false;  // any file on tmpfs may then be a running job's
};

MemoryAccount draw_up_account(const AccountFacts& facts);

// Whether a job that needs this memory would get it.
bool is_given_back(MemoryPart part);

}  // namespace cgreap
