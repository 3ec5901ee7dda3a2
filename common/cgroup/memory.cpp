// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/cgroup/memory.h"

#include <fcntl.h>
#include <sys/eventfd.h>

#include "common/base/format.h"
#include "common/base/text.h"
#include "common/cgroup/walk.h"
#include "common/sys/host.h"

namespace cgreap {
namespace {

constexpr Bytes kLargestAllowanceForPrepaid = mib(64);

// A step's slurmstepd is charged to the job, except on Slurm 20.11.
constexpr Bytes kMemoryOfStepd = mib(8);

Bytes batches_of_all_cpus(Bytes page_size, unsigned cpus) { return {batch_of_pages(page_size).count * cpus}; }

std::optional<Bytes> read_bytes(const Dir& cgroup, const std::string& name) {
    // v1 writes "no limit" as a number just below 2^63.
    constexpr std::uint64_t kUnlimited = std::uint64_t{1} << 62U;
    const auto count = cgroup.read_number(name);
    return count && *count < kUnlimited ? std::optional(Bytes{*count}) : std::nullopt;
}

MemoryEvents read_v1_events(const Dir& top) {
    MemoryEvents events;
    events.peak = read_bytes(top, "memory.max_usage_in_bytes");
    events.limit = read_bytes(top, "memory.limit_in_bytes");
    // A kill is counted in the victim's own directory only. Whether a limit called for it is not kept,
    // so a limit that was never reached is all that rules it out.
    for_each_cgroup(top, [&](const Dir& cgroup) {
        const auto kills = keyed_number(cgroup.read("memory.oom_control").value_or(""), "oom_kill");
        if (kills) events.oom_kills = events.oom_kills.value_or(0) + *kills;
        const auto limit = read_bytes(cgroup, "memory.limit_in_bytes");
        const auto peak = read_bytes(cgroup, "memory.max_usage_in_bytes");
        if (limit && peak && has_reached_limit(*peak, *limit, page_size())) ++events.limit_ooms;
    });
    return events;
}

MemoryEvents read_v2_events(const Dir& cgroup) {
    const std::string text = cgroup.read("memory.events").value_or("");
    MemoryEvents events;
    events.oom_kills = keyed_number(text, "oom_kill");
    events.limit_ooms = keyed_number(text, "oom").value_or(0);
    events.peak = read_bytes(cgroup, "memory.peak");
    events.limit = read_bytes(cgroup, "memory.max");
    return events;
}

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

bool has_reached_limit(Bytes peak, Bytes limit, Bytes page_size) { return peak + batch_of_pages(page_size) >= limit; }

MemoryUsage parse_memory_stat(CgroupVersion version, std::string_view text) {
    const auto field = [&](std::string_view key, Bytes if_missing = {}) {
        return Bytes{keyed_number(text, key).value_or(if_missing.count)};
    };
    if (version == CgroupVersion::v2) {
        return {.cache = field("inactive_file") + field("active_file"),
                .mapped = field("file_mapped"),
                .dirty = field("file_dirty"),
                .writeback = field("file_writeback"),
                .shared = field("shmem"),
                .anonymous = field("anon"),
                .slab = field("slab_reclaimable"),
                .per_cpu = field("percpu")};
    }
    const Bytes cache = field("total_inactive_file") + field("total_active_file");
    // Linux 3.10 counts neither dirty pages nor writeback, and then any page may be either.
    return {.cache = cache,
            .mapped = field("total_mapped_file"),
            .dirty = field("total_dirty", cache),
            .writeback = field("total_writeback", cache),
            .shared = field("total_shmem", field("total_cache") - cache),
            .anonymous = field("total_rss"),
            .swapped = field("total_swap")};
}

std::string read_memory_stat(CgroupVersion version, const Dir& cgroup) {
    // On most kernels this read brings the memory statistics up to date too.
    if (version == CgroupVersion::v2) cgroup.read("cpu.stat");
    return cgroup.read("memory.stat").value_or("");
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

MemoryEvents read_memory_events(CgroupVersion version, const Dir& cgroup) {
    return version == CgroupVersion::v2 ? read_v2_events(cgroup) : read_v1_events(cgroup);
}

Fd watch_v1_limit_ooms(const Dir& cgroup) {
    Fd counter(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
    const Fd control = cgroup.open_file("memory.oom_control", O_RDONLY);
    const bool watching = cgroup.write("cgroup.event_control", fmt::format("{} {}", counter.get(), control.get())) == 0;
    return watching ? std::move(counter) : Fd();
}

}  // namespace cgreap
