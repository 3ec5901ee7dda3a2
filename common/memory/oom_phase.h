// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/pass/pass.h"

namespace cgreap {

// After a kill by the node-wide OOM killer, notes in the outcome what has the memory. It does nothing while Slurm
// waits.
PhaseResult note_memory_holders(Pass& pass);

}  // namespace cgreap
