// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/job_output/oom_victim.h"
#include "common/record/step_oom.h"

namespace cgreap {

// Two or three lines for the job's user: who was killed and why, what had the memory then, and what to do.
// What is not known is left out.
std::string oom_message(const StepOom& oom, const std::optional<OomVictim>& victim);

}  // namespace cgreap
