// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <string>
#include <string_view>

#include "common/outcome/outcome.h"

namespace cgreap {

// What a job waits for, to follow "waiting for".
std::string_view awaited_thing(Reason reason);

// Where an unfinished job stands, in a few words.
std::string standing_of(const Outcome& outcome);

// The same as a clause: "its cleanup is stuck".
std::string cleanup_phrase(const Outcome& outcome);

// Why the cache of a job that is done with was left.
std::string_view why_unreclaimed(Reason reason);

std::string cause_in_words(const StuckTask& task);

// What an admin can do about the task.
std::string advice_for(const StuckTask& task);

// "40M of shared memory in 3 files and 1 process outside its cgroup"
std::string leftovers_in_words(const LeftoverCounts& counts);

inline constexpr const char* kLeftoverAdvice =
    "with CleanDirs, CleanIPC and KillStrays they go when their user has left the node; otherwise use rm, ipcrm and "
    "kill";

}  // namespace cgreap
