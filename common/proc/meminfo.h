// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <string_view>

#include "common/base/bytes.h"

namespace cgreap {

struct NodeMemory {
    Bytes dirty;
    Bytes writeback;
    Bytes swap;
    // Each CPU keeps a batch of its changes to a cgroup's memory.stat. From Linux 5.15 on they are added within two
    // seconds, and before that they may never be.
    bool cgroup_stats_catch_up = true;
};

NodeMemory parse_meminfo(std::string_view text);
NodeMemory read_node_memory();

}  // namespace cgreap
