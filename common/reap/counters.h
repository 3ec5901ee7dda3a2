// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/state/outcome.h"

namespace cgreap {

// Puts the peak, the limit and the OOM verdict into an outcome, from the job's directory and what its steps recorded.
void take_counters(Outcome& outcome, CgroupVersion version, const MemoryEvents& events,
                   const std::optional<Record>& record);

}  // namespace cgreap
