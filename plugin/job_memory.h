// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/sys/dir.h"

namespace cgreap {

// A process has one reserve. Where there is no memory for it, the process goes on without.
void keep_memory_reserve();

// Does nothing if there is no reserve.
void release_memory_reserve();

// The part of a v2 cgroup's memory.stat that a reclaim may not free, without the counters of the cgroups below it.
Bytes unreclaimable_memory(std::string_view memory_stat);

// What the next step would inherit and could not reclaim, if the job's v2 directory stayed. Nothing if that cannot be
// known. For the slurmstepd of the job's only step, once that step's processes are dead.
std::optional<Bytes> measure_inheritance(const Dir& job_dir, const Dir& step_dir);

}  // namespace cgreap
