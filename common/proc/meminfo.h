// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <string_view>

#include "common/base/bytes.h"

namespace cgreap {

struct NodeMemory {
    Bytes dirty;
    Bytes writeback;
    Bytes swap;
};

NodeMemory parse_meminfo(std::string_view text);
NodeMemory read_node_memory();

}  // namespace cgreap
