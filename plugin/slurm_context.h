// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <optional>
#include <string>

#include "common/record/step_recorder.h"
#include "plugin/spank_api.h"

namespace cgreap {

// What the process that loaded the plugin knows about itself.

// In slurmstepd. Nothing for `srun --no-allocate`, whose job has no epilog.
std::optional<StepIdentity> identify_step(spank_t spank, Invocation& invocation);

// As in SLURM_JOB_GPUS. Not for the extern step, which has no environment.
std::string gpus_of_step(spank_t spank);

}  // namespace cgreap
