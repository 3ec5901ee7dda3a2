// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/memory/account.h"

namespace cgreap {
namespace {

// Each CPU keeps a list of free pages, which MemFree leaves out.
std::uint64_t count_pages_on_cpu_lists(std::string_view zoneinfo) {
    std::uint64_t pages = 0;
    for (const auto line : split(zoneinfo, "\n")) pages += keyed_number(trim(line), "count:").value_or(0);
    return pages;
}

// The lines are "NAME TYPE VALUE".
Bytes arc_figure(std::string_view arcstats, std::string_view name) {
    for (const auto line : split(arcstats, "\n")) {
        const auto words = split(line);
        if (words.size() == 3 && words[0] == name) return {parse_number<std::uint64_t>(words[2]).value_or(0)};
    }
    return {};
}

// The lines are "Node 1 KEY: VALUE kB".
Bytes sum_over_numa_nodes(const std::vector<std::string>& meminfos, std::string_view key) {
    Bytes sum;
    for (const auto& meminfo : meminfos) {
        for (const auto line : split(meminfo, "\n")) {
            const auto words = split(line);
            if (words.size() > 3 && words[2] == key) sum += kib(parse_number<std::uint64_t>(words[3]).value_or(0));
        }
    }
    return sum;
}

constexpr Bytes kSmallestNamedHolder = mib(1);

// Takes as much as is wanted from the pool, or all that is left of it.
Bytes take_from(Bytes& pool, Bytes wanted) {
    const Bytes taken = std::min(pool, wanted);
    pool = pool - taken;
    return taken;
}

Bytes sum_of(const std::vector<NamedSize>& items) {
    Bytes sum;
    for (const auto& item : items) sum += item.size;
    return sum;
}

MemoryUsage sum_of(const std::vector<NamedUsage>& items) {
    MemoryUsage sum;
    for (const auto& item : items) sum += item.usage;
    return sum;
}

std::vector<NamedSize> sizes_of(const std::vector<NamedUsage>& items, Bytes (*size_of)(const MemoryUsage&)) {
    return transformed(items, [&](const NamedUsage& item) { return NamedSize{item.name, size_of(item.usage)}; });
}

// Each part is taken from what the earlier ones have left, so the sum is right even where the figures disagree.
class Bookkeeper {
public:
    explicit Bookkeeper(const AccountFacts& facts)
        : facts_(facts), running_(sum_of(facts.running_jobs)), ended_(sum_of(facts.ended_jobs)) {}

    // The surest figures come first.
    std::vector<MemoryHolder> run() {
        book(MemoryPart::free, facts_.node.free);
        book_caches();
        book_running_jobs_and_huge_pages();
        book_ended_jobs();
        book_tmpfs_and_services();
        book(MemoryPart::kernel, facts_.node.kernel);
        book(MemoryPart::unexplained, unbooked_);
        std::ranges::stable_sort(holders_, std::greater{}, &MemoryHolder::size);
        return holders_;
    }

private:
    void book(MemoryPart part, Bytes size, std::vector<NamedSize> named = {}) {
        Bytes rest = take_from(unbooked_, size);
        std::ranges::stable_sort(named, std::greater{}, &NamedSize::size);
        keep_first(named, kMostDetails);
        for (const auto& holder : named) {
            if (std::min(holder.size, rest) < kSmallestNamedHolder) break;
            holders_.push_back({part, holder.name, take_from(rest, holder.size)});
        }
        if (rest > Bytes{}) holders_.push_back({part, "", rest});
    }

    void book_caches() {
        Bytes reclaimable = facts_.node.reclaimable;
        const auto kept = sizes_of(facts_.ended_jobs, [](const MemoryUsage& job) { return job.cache; });
        book(MemoryPart::kept_caches, take_from(reclaimable, ended_.cache), kept);
        book(MemoryPart::cache, reclaimable);
    }

    // Surplus huge pages are charged to nobody, and go when their user ends.
    void book_running_jobs_and_huge_pages() {
        const Bytes surplus = facts_.running_jobs.empty() ? Bytes{} : facts_.node.surplus_huge_pages;
        book(MemoryPart::huge_pages, facts_.node.huge_pages - surplus);
        const auto jobs =
            sizes_of(facts_.running_jobs, [](const MemoryUsage& job) { return job.total - job.cache - job.slab; });
        book(MemoryPart::running_jobs, sum_of(jobs) + surplus, jobs);
    }

    // An empty cgroup's total can be mostly charges that the CPUs have prepaid, so it is not used.
    void book_ended_jobs() {
        auto jobs = sizes_of(facts_.ended_jobs, [](const MemoryUsage& job) { return job.anonymous + job.shared; });
        const Bytes size = sum_of(jobs) + facts_.stranded_shared;
        for (const auto& leftover : facts_.leftovers) {
            if (std::ranges::count(jobs, leftover.name, &NamedSize::name) == 0) jobs.push_back(leftover);
        }
        book(MemoryPart::ended_jobs, size, jobs);
    }

    // Shared memory that no mount shows, such as a container's own /dev/shm, goes to the unit that is charged for it.
    void book_tmpfs_and_services() {
        const Bytes shared_by_jobs = running_.shared + ended_.shared + facts_.stranded_shared;
        const Bytes other_shared = facts_.node.shared - shared_by_jobs;
        const Bytes other_files = sum_of(facts_.tmpfs_mounts) - shared_by_jobs;
        Bytes outside_mounts = other_shared - other_files;

        auto units = facts_.units;
        std::ranges::stable_sort(units, std::greater{}, [](const NamedUsage& unit) {
            return std::pair(unit.name.starts_with("container "), unit.usage.shared.count);
        });
        Bytes shared_by_units;
        for (auto& unit : units) {
            unit.usage.shared = take_from(outside_mounts, unit.usage.shared);
            shared_by_units += unit.usage.shared;
        }

        // The jobs' files may be on any mount, so a mount is named only with what is surely not theirs.
        auto mounts = facts_.tmpfs_mounts;
        for (auto& mount : mounts) mount.size = mount.size - shared_by_jobs;
        if (facts_.has_job_without_memory_cgroup) {
            book(MemoryPart::running_jobs, other_shared - shared_by_units);
        } else {
            book(MemoryPart::tmpfs, other_shared - shared_by_units, mounts);
        }

        const Bytes other_anonymous = facts_.node.anonymous - running_.anonymous - ended_.anonymous;
        const auto services = sizes_of(units, [](const MemoryUsage& unit) { return unit.anonymous + unit.shared; });
        book(MemoryPart::services, other_anonymous + shared_by_units, services);
    }

    const AccountFacts& facts_;
    MemoryUsage running_;
    MemoryUsage ended_;
    Bytes unbooked_ = facts_.node.total;
    std::vector<MemoryHolder> holders_;
};

}  // namespace

KernelFigures parse_kernel_figures(const KernelTexts& texts, Bytes page_size) {
    const auto number = [&](std::string_view key) { return keyed_number(texts.meminfo, key).value_or(0); };
    const auto size = [&](std::string_view key) {
        return kib(number(key)) - sum_over_numa_nodes(texts.meminfo_without_cpus, key);
    };
    const Bytes arc = arc_figure(texts.arcstats, "size");
    const Bytes lasting_arc = std::min(arc, arc_figure(texts.arcstats, "c_min"));

    KernelFigures figures;
    figures.total = size("MemTotal:");
    figures.without_cpus = kib(number("MemTotal:")) - figures.total;
    figures.free = size("MemFree:") + Bytes{count_pages_on_cpu_lists(texts.zoneinfo) * page_size.count};
    figures.reclaimable = size("Active(file):") + size("Inactive(file):") + size("GPUReclaim:") + (arc - lasting_arc);
    // KReclaimable includes SReclaimable, and Hugetlb covers every page size. Older kernels have neither.
    figures.reclaimable += std::max(size("KReclaimable:"), size("SReclaimable:"));
    figures.huge_pages = std::max(size("Hugetlb:"), kib(number("HugePages_Total:") * number("Hugepagesize:")));
    figures.surplus_huge_pages = texts.surplus_huge_pages;
    figures.anonymous = size("AnonPages:");
    figures.shared = size("Shmem:");
    figures.kernel = size("SUnreclaim:") + size("PageTables:") + size("SecPageTables:") + size("Percpu:");
    figures.kernel += size("Zswap:") + lasting_arc;
    // Most kernels take their stacks from vmalloc.
    figures.kernel += std::max(size("VmallocUsed:"), size("KernelStack:"));
    return figures;
}

Bytes MemoryAccount::size_of(MemoryPart part) const {
    Bytes sum;
    for (const auto& holder : holders) {
        if (holder.part == part) sum += holder.size;
    }
    return sum;
}

bool MemoryAccount::counts_for_jobs(MemoryPart part) const {
    // A job's locked files and its driver's pages are charged to nobody, and go when it ends.
    if (part == MemoryPart::unexplained) return size_of(MemoryPart::running_jobs) > Bytes{};
    return part == MemoryPart::running_jobs || is_given_back(part);
}

Bytes MemoryAccount::for_jobs() const {
    Bytes sum;
    for (const auto& holder : holders) {
        if (counts_for_jobs(holder.part)) sum += holder.size;
    }
    return sum;
}

bool is_given_back(MemoryPart part) {
    return part == MemoryPart::free || part == MemoryPart::cache || part == MemoryPart::kept_caches;
}

MemoryAccount draw_up_account(const AccountFacts& facts) {
    auto holders = Bookkeeper(facts).run();
    // RealMemory may or may not include the memory that is kept apart. What it has beyond the CPUs' own is that.
    auto handed_out = facts.handed_out;
    if (handed_out) *handed_out = *handed_out - std::min(facts.node.without_cpus, *handed_out - facts.node.total);
    return {facts.node.total, handed_out, std::move(holders)};
}

}  // namespace cgreap
