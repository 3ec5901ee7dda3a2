// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/record/reserve.h"

#include <sys/mman.h>

#include <utility>

#include "common/sys/host.h"

namespace cgreap {
namespace {

void* memory_reserve = MAP_FAILED;  // NOLINT(cppcoreguidelines-avoid-non-const-global-variables)

// A thread needs a few pages, however large they are.
std::size_t size_of_reserve() { return 16 * page_size().count; }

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

}  // namespace cgreap
