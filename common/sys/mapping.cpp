// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/sys/mapping.h"

#include <sys/mman.h>

namespace cgreap {

FileMapping::FileMapping(const Fd& file, Bytes size) {
    void* const start = ::mmap(nullptr, size.count, PROT_READ, MAP_SHARED, file.get(), 0);
    if (start != MAP_FAILED) bytes_ = {static_cast<std::byte*>(start), size.count};
}

FileMapping::~FileMapping() {
    if (!bytes_.empty()) ::munmap(bytes_.data(), bytes_.size());
}

}  // namespace cgreap
