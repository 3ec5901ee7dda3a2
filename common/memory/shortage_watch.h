// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/memory/shortage.h"
#include "common/node/node.h"

namespace cgreap {

// What Drain=memory remembers until the next boot.

// Whether the last look found a shortage that was not over.
bool is_shortage_noted(const Node& node);

// Nothing if the memory cannot be read.
std::optional<MemorySupply> look_at_supply(Node& node);

// The same, but it stores and returns what has become of the shortage.
std::optional<ShortageStage> watch_shortage(Node& node);

}  // namespace cgreap
