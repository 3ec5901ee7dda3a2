// SPDX-License-Identifier: GPL-2.0-or-later
#include "plugin/job_memory.h"

#include <sys/mman.h>

#include "common/cgroup/counters.h"
#include "common/sys/host.h"

namespace cgreap {
namespace {

void* memory_reserve = MAP_FAILED;  // NOLINT(cppcoreguidelines-avoid-non-const-global-variables)

// A thread needs a few pages, however large they are.
std::size_t size_of_reserve() { return 16 * page_size().count; }

std::string statistics_of(const Dir& cgroup) { return read_memory_stat(CgroupVersion::v2, cgroup); }

Bytes figure_in(std::string_view memory_stat, std::string_view key) {
    return {keyed_number(memory_stat, key).value_or(0)};
}

void cause_page_faults(unsigned count) {
    constexpr int kFaultedAtOnce = MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE;
    for (unsigned i = 0; i < count; ++i) {
        void* const page = ::mmap(nullptr, page_size().count, PROT_READ | PROT_WRITE, kFaultedAtOnce, -1, 0);
        if (page != MAP_FAILED) ::munmap(page, page_size().count);
    }
}

// The figures are up to date if they have come to show this process's own page faults. Some kernels add up their
// CPUs' counts only after 64 changes for each CPU.
std::optional<std::string> flushed_statistics(const Dir& job_dir) {
    // A kernel that has neither of these files adds each CPU's counts by themselves, so one fault would prove nothing.
    if (!job_dir.has("cgroup.kill") && !job_dir.has("memory.reclaim")) return std::nullopt;
    const auto faults_before = keyed_number(statistics_of(job_dir), "pgfault");
    for (const unsigned faults : {1U, 64 * count_cpus()}) {
        cause_page_faults(faults);
        std::string statistics = statistics_of(job_dir);
        if (keyed_number(statistics, "pgfault") != faults_before) return statistics;
    }
    return std::nullopt;
}

}  // namespace

void keep_memory_reserve() {
    constexpr int kChargedAtOnce = MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE;
    memory_reserve = ::mmap(nullptr, size_of_reserve(), PROT_READ | PROT_WRITE, kChargedAtOnce, -1, 0);
    // This also parts it from neighbouring mappings now. In a full job, munmap could not get the memory for that.
    if (memory_reserve != MAP_FAILED) ::madvise(memory_reserve, size_of_reserve(), MADV_DONTFORK);
}

void release_memory_reserve() {
    void* const start = std::exchange(memory_reserve, MAP_FAILED);
    if (start != MAP_FAILED) ::munmap(start, size_of_reserve());
}

Bytes unreclaimable_memory(std::string_view memory_stat) {
    const auto figure = [&](std::string_view key) { return figure_in(memory_stat, key); };
    // Before Linux 5.18 there is no sum of the kernel's memory.
    const Bytes kernel = std::max(figure("kernel") - figure("percpu"), figure("slab"));
    // Even the slab that is called reclaimable counts, because a name on tmpfs keeps its part of that for good.
    return figure("anon") + figure("shmem") + figure("unevictable") + kernel;
}

std::optional<Bytes> measure_inheritance(const Dir& job_dir, const Dir& step_dir) {
    const auto stepd_dir = step_dir.child("slurm");
    const auto of_job = stepd_dir ? flushed_statistics(job_dir) : std::nullopt;
    if (!of_job || !stepd_dir) return std::nullopt;
    const Bytes of_tasks = unreclaimable_memory(*of_job) - unreclaimable_memory(statistics_of(*stepd_dir));
    const Bytes swapped{job_dir.read_number("memory.swap.current").value_or(0)};
    // A cache keeps the cgroups of earlier steps in the kernel. This step's directory and the hold are allowed for.
    const Bytes counters_of_step = figure_in(statistics_of(step_dir), "percpu");
    const Bytes counters_of_earlier_steps = figure_in(*of_job, "percpu") - counters_of_step - counters_of_step;
    return of_tasks + swapped + counters_of_earlier_steps;
}

}  // namespace cgreap
