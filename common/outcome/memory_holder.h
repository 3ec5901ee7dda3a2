// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <array>
#include <string>

#include "common/base/bytes.h"
#include "common/base/names.h"

namespace cgreap {

// Each byte of the node's memory is in one of these.
enum class MemoryPart {
    running_jobs,  // without their page cache
    kept_caches,
    ended_jobs,
    tmpfs,
    huge_pages,
    services,
    kernel,
    unexplained,
    cache,  // all else that the kernel would give back
    free,
};

constexpr auto names(MemoryPart /*unused*/) {
    return std::array{"running_jobs", "kept_caches", "ended_jobs",  "tmpfs", "huge_pages",
                      "services",     "kernel",      "unexplained", "cache", "free"};
}

constexpr auto all_memory_parts() {
    std::array<MemoryPart, names(MemoryPart{}).size()> parts{};
    for (std::size_t i = 0; i < parts.size(); ++i) parts[i] = static_cast<MemoryPart>(i);
    return parts;
}

struct MemoryHolder {
    MemoryPart part = MemoryPart::unexplained;
    std::string name;  // "job 7", a unit, a container or a mount, not escaped; empty for the rest of the part
    Bytes size;

    static void each_field(auto& holder, auto visit) {
        visit("part", holder.part);
        visit("name", holder.name);
        visit("size", holder.size);
    }
};

}  // namespace cgreap
