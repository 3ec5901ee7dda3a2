// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/pass/pass.h"

namespace cgreap {

// Kills a dead job's strays and, after its user's last job, removes what that user's jobs have made.
PhaseResult handle_leftovers(Pass& pass);

// Finds the files that still hold the job's memory.
PhaseResult name_leftovers(Pass& pass);

}  // namespace cgreap
