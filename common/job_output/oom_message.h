// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <span>

#include "common/job_output/oom_victim.h"
#include "common/record/step_oom.h"

namespace cgreap {

// A file on tmpfs or a SysV segment that is charged to the job.
struct MemoryFile {
    std::string name;
    Bytes size;
};

// Two or three lines for the job's user: who was killed and why, what had the memory, and what to do.
// The files are the largest first. What is not known is left out.
std::string oom_message(const StepOom& oom, const std::optional<OomVictim>& victim, std::span<const MemoryFile> files);

}  // namespace cgreap
