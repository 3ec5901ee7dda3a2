// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/layout/job_tree.h"
#include "common/outcome/outcome.h"

namespace cgreap {

// Puts the peak, the limit and the OOM verdict into an outcome, from the job's directory and what its steps recorded.
void take_counters(Outcome& outcome, CgroupTraits traits, const MemoryEvents& events, const Record* record);

}  // namespace cgreap
