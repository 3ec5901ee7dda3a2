// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <map>
#include <set>
#include <span>

#include "common/base/bytes.h"
#include "common/sys/fd.h"

namespace cgreap {

// The inode of a memory cgroup's directory.
enum class CgroupId : std::uint64_t {};

using BytesByCgroup = std::map<CgroupId, Bytes>;

Bytes bytes_charged_to(const std::set<CgroupId>& cgroups, const BytesByCgroup& charges);

// Asks the kernel which memory cgroup a page is charged to. For a removed cgroup it names the nearest living ancestor.
// It works only in the process that made it.
class PageOwners {
public:
    PageOwners();

    // False on a kernel without /proc/kpagecgroup, where no page has a known owner.
    bool is_available() const { return static_cast<bool>(page_cgroups_); }

    // Who is charged for the resident pages of a mapping. No page is read from storage or allocated.
    // It is an estimate from up to 64 pages.
    BytesByCgroup charges_of(std::span<std::byte> mapping) const;

private:
    CgroupId owner_of(std::byte* page) const;

    Fd page_map_;
    Fd page_cgroups_;
    std::size_t page_size_;
};

}  // namespace cgreap
