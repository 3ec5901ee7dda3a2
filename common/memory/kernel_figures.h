// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/base/bytes.h"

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

}  // namespace cgreap
