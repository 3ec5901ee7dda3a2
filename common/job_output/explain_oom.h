// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/record/step_oom.h"

namespace cgreap {

// A child of slurmstepd is charged to the job until it has left, and must not call the OOM killer a second time.
bool has_room_for_child(const StepOom& oom, Bytes page_size);

// The lines for a step's own output. For slurmstepd: the companion finds the details, and is given five seconds.
// Without them the lines say less.
std::string explain_oom(const StepOom& oom);

}  // namespace cgreap
