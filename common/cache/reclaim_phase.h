// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/pass/pass.h"

namespace cgreap {

// Frees a dead job's cache, or makes the job wait while that is wanted or is not safe to free.
PhaseResult reclaim_memory(Pass& pass);

}  // namespace cgreap
