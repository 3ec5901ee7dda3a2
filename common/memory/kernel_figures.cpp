// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/memory/kernel_figures.h"

#include <algorithm>

#include "common/base/text.h"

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

}  // namespace cgreap
