// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <string_view>

#include "common/base/bytes.h"
#include "common/base/clock.h"

namespace cgreap {

struct NodeMemory {
    Bytes dirty;
    Bytes writeback;
    Bytes swap;
    // Each CPU keeps a batch of its changes to a cgroup's memory.stat. From Linux 5.15 on they are added within two
    // seconds, and before that they may never be. EL9's 5.14 has that change too, but is taken for an older kernel.
    bool cgroup_stats_catch_up = true;
    // How long a page can stay dirty before the kernel begins to write it by itself. Zero if it never does.
    Duration time_to_flush = 35s;
};

NodeMemory parse_meminfo(std::string_view text);
NodeMemory read_node_memory();

}  // namespace cgreap
