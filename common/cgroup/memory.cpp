// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/cgroup/memory.h"

#include "common/sys/host.h"

namespace cgreap {
namespace {

constexpr Bytes kLargestAllowanceForPrepaid = mib(64);

// A step's slurmstepd is charged to the job, except on Slurm 20.11.
constexpr Bytes kMemoryOfStepd = mib(8);

Bytes batches_of_all_cpus(Bytes page_size, unsigned cpus) { return {batch_of_pages(page_size).count * cpus}; }

}  // namespace

MemoryUsage& MemoryUsage::operator+=(const MemoryUsage& other) {
    using M = MemoryUsage;
    for (const auto field : {&M::total, &M::cache, &M::mapped, &M::dirty, &M::writeback, &M::shared, &M::anonymous,
                             &M::swapped, &M::slab, &M::per_cpu, &M::most_prepaid}) {
        this->*field += other.*field;
    }
    page_size = other.page_size;
    return *this;
}

bool may_have_shared_memory(const MemoryUsage& usage) {
    if (usage.shared + usage.swapped > kNegligible) return true;
    // A larger figure for process memory may be that of tasks that have exited since.
    const Bytes anonymous = std::min(usage.anonymous, kMemoryOfStepd);
    const Bytes unexplained = usage.without_cache_and_kernel() - anonymous;
    return unexplained > kUsuallyUnexplained + usage.most_prepaid;
}

Bytes allowance_for_prepaid(Bytes page_size, unsigned cpus, std::optional<Bytes> allocated) {
    const Bytes allowance = std::min(batches_of_all_cpus(page_size, cpus), kLargestAllowanceForPrepaid);
    // Slurm gives zero for a job with no limit.
    if (allocated.value_or(Bytes{}) == Bytes{}) return allowance;
    return std::min(allowance, Bytes{allocated->count / 100});
}

MemoryUsage parse_memory_stat(CgroupVersion version, std::string_view text) {
    const auto field = [&](std::string_view key, Bytes if_missing = {}) {
        return Bytes{keyed_number(text, key).value_or(if_missing.count)};
    };
    const Bytes cache = cache_in(version, text);
    if (version == CgroupVersion::v2) {
        return {.cache = cache,
                .mapped = field("file_mapped"),
                .dirty = field("file_dirty"),
                .writeback = field("file_writeback"),
                .shared = field("shmem"),
                .anonymous = field("anon"),
                .slab = field("slab_reclaimable"),
                .per_cpu = field("percpu")};
    }
    // Linux 3.10 counts neither dirty pages nor writeback, and then any page may be either.
    return {.cache = cache,
            .mapped = field("total_mapped_file"),
            .dirty = field("total_dirty", cache),
            .writeback = field("total_writeback", cache),
            .shared = field("total_shmem", field("total_cache") - cache),
            .anonymous = field("total_rss"),
            .swapped = field("total_swap")};
}

std::optional<Bytes> read_charged_memory(CgroupVersion version, const Dir& cgroup) {
    return read_bytes(cgroup, version == CgroupVersion::v2 ? "memory.current" : "memory.usage_in_bytes");
}

std::optional<MemoryUsage> read_memory_usage(CgroupVersion version, const Dir& cgroup) {
    const bool v2 = version == CgroupVersion::v2;
    const auto total = read_charged_memory(version, cgroup);
    if (!total) return std::nullopt;
    MemoryUsage usage = parse_memory_stat(version, read_memory_stat(version, cgroup));
    usage.total = *total;
    usage.page_size = page_size();
    usage.most_prepaid = allowance_for_prepaid(page_size(), count_cpus());
    if (v2) usage.swapped = read_bytes(cgroup, "memory.swap.current").value_or(Bytes{});
    // v1 does not say how much kernel memory can be reclaimed. Once the tasks are gone, nearly all of it can.
    if (!v2) usage.slab = read_bytes(cgroup, "memory.kmem.usage_in_bytes").value_or(Bytes{});
    return usage;
}

}  // namespace cgreap
