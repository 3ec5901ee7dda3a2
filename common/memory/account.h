// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/job/pass.h"
#include "common/proc/process.h"

namespace cgreap {

// What the kernel says of the node's memory, without that of NUMA nodes that have no CPU, such as a GH200's GPU.
struct KernelFigures {
    Bytes total;
    Bytes free;
    Bytes reclaimable;  // page cache, reclaimable slab, and ZFS's ARC above its minimum
    Bytes anonymous;
    Bytes shared;
    Bytes huge_pages;
    Bytes surplus_huge_pages;  // the part of them that exists only while it is in use
    Bytes kernel;
    Bytes without_cpus;  // what is left out
};

struct KernelTexts {
    std::string_view meminfo;
    std::string_view zoneinfo;
    std::string_view arcstats;                      // empty without ZFS
    std::vector<std::string> meminfo_without_cpus;  // that of each NUMA node without a CPU
    Bytes surplus_huge_pages;                       // of all sizes
};

// MemAvailable is not used, because it leaves out the kernel's watermarks. With 64 KiB pages those alone can be
// more than a tenth of an idle node.
KernelFigures parse_kernel_figures(const KernelTexts& texts, Bytes page_size);

// A process outside every job that holds shared memory to which no name leads, such as a detached tmpfs.
struct NamelessHolder {
    Process process;
    Bytes size;

    CGREAP_FIELDS(process, size)
};

// The largest first. It looks at every process's files, from a child and for two seconds at most.
std::vector<NamelessHolder> find_nameless_holders();
// What the node's memory is used for. The holders add up to the total.
struct MemoryAccount {
    Bytes total;
    std::optional<Bytes> handed_out;    // RealMemory less MemSpecLimit; nothing if slurm.conf does not list the node
    std::vector<MemoryHolder> holders;  // the largest first

    std::vector<NamelessHolder> nameless;  // their memory is in the parts too; only some commands search for them
    Bytes size_of(MemoryPart part) const;
    // True of what running jobs have or may have, what is free, and what the kernel would give back.
    bool counts_for_jobs(MemoryPart part) const;
    Bytes for_jobs() const;
    Bytes shortfall() const { return handed_out.value_or(Bytes{}) - for_jobs(); }

    CGREAP_FIELDS(total, handed_out, holders, nameless)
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

// These change nothing, take no lock and ask no controller. A job that may be live counts as running.

// Enough to tell what jobs can get. It names no service, mount or leftover, and so it need not look at every process.
MemoryAccount take_quick_memory_account(Node& node);

MemoryAccount take_memory_account(Node& node);

// After a kill by the node-wide OOM killer, notes in the outcome what has the memory. It does nothing while Slurm
// waits.
PhaseResult note_memory_holders(Pass& pass);

}  // namespace cgreap
