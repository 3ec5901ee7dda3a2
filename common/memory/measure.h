// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/memory/account.h"
#include "common/node/local_node.h"

namespace cgreap {

// These change nothing, take no lock and ask no controller. A job that may be live counts as running.

// Enough to tell what jobs can get. It names no service, mount or leftover, and so it need not look at every process.
MemoryAccount take_quick_memory_account(LocalNode& node);

MemoryAccount take_memory_account(LocalNode& node);

}  // namespace cgreap
