// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/proc/page_owners.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/uio.h>

#include <algorithm>
#include <vector>

#include "common/sys/host.h"

namespace cgreap {
namespace {

constexpr std::size_t kMostSamples = 64;
constexpr std::size_t kPagesForEachSample = 64;
// Of a longer stretch, only the beginning is searched for resident pages.
constexpr std::size_t kMostPagesSearched = 16384;

std::uint64_t read_table_entry(const Fd& table, std::uint64_t index) {
    std::uint64_t entry = 0;
    const auto count = ::pread(table.get(), &entry, sizeof entry, static_cast<off_t>(index * sizeof entry));
    return count == sizeof entry ? entry : 0;
}

bool is_resident(unsigned char flags) { return (flags & 1U) != 0; }

// Through the kernel, so that a file that has just been truncated gives an error and not SIGBUS.
bool touch_page(std::byte* page) {
    std::byte copy{};
    const iovec to{&copy, 1};
    const iovec from{page, 1};
    return ::process_vm_readv(::getpid(), &to, 1, &from, 1, 0) == 1;
}

}  // namespace

Bytes bytes_charged_to(const std::set<CgroupId>& cgroups, const BytesByCgroup& charges) {
    Bytes sum;
    for (const auto& [cgroup, bytes] : charges) {
        if (cgroups.contains(cgroup)) sum += bytes;
    }
    return sum;
}

PageOwners::PageOwners()
    : page_map_(::open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC)),
      page_cgroups_(::open("/proc/kpagecgroup", O_RDONLY | O_CLOEXEC)),
      page_size_(page_size().count) {}

// Zero if it cannot be told.
CgroupId PageOwners::owner_of(std::byte* page) const {
    constexpr std::uint64_t kPresent = std::uint64_t{1} << 63U;
    constexpr std::uint64_t kFrameNumber = (std::uint64_t{1} << 55U) - 1;
    if (!touch_page(page)) return {};
    const std::uint64_t entry = read_table_entry(page_map_, reinterpret_cast<std::uintptr_t>(page) / page_size_);
    if ((entry & kPresent) == 0) return {};
    return CgroupId{read_table_entry(page_cgroups_, entry & kFrameNumber)};
}

BytesByCgroup PageOwners::charges_of(std::span<std::byte> mapping) const {
    // Without this advice, touching a page could start readahead.
    if (mapping.empty() || ::madvise(mapping.data(), mapping.size(), MADV_RANDOM) != 0) return {};
    BytesByCgroup charges;
    const std::size_t pages = (mapping.size() + page_size_ - 1) / page_size_;
    const std::size_t stride = std::max(kPagesForEachSample, (pages + kMostSamples - 1) / kMostSamples);

    for (std::size_t first = 0; first < pages; first += stride) {
        const std::size_t length = std::min(stride, pages - first);
        std::vector<unsigned char> flags(std::min(length, kMostPagesSearched));
        std::byte* const start = mapping.data() + first * page_size_;
        if (::mincore(start, flags.size() * page_size_, flags.data()) != 0) break;
        const auto resident = static_cast<std::size_t>(std::ranges::count_if(flags, is_resident));
        if (resident == 0) continue;
        const auto index = static_cast<std::size_t>(std::ranges::find_if(flags, is_resident) - flags.begin());
        charges[owner_of(start + index * page_size_)] += Bytes{length * resident / flags.size() * page_size_};
        // The kernel has mapped the page's neighbours too, and they must not count as mapped by a living process.
        ::madvise(start, length * page_size_, MADV_DONTNEED);
    }
    return charges;
}

}  // namespace cgreap
