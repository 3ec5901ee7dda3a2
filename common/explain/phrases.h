// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <string>
#include <string_view>

#include "common/state/outcome.h"

namespace cgreap {

// What a job waits for, to follow "waiting for".
std::string_view awaited_thing(Reason reason);

// Where an unfinished job stands, in a few words.
std::string standing_of(const Outcome& outcome);

// The same, to follow "its cleanup".
std::string cleanup_phrase(const Outcome& outcome);

// Why the cache of a job that is done with was left.
std::string_view why_unreclaimed(Reason reason);

std::string cause_in_words(const StuckTask& task);

// What an admin can do about the task.
std::string advice_for(const StuckTask& task);

// "40M of shared memory in 3 files and 1 process outside its cgroup"
std::string leftovers_in_words(const LeftoverCounts& counts);

inline constexpr const char* kLeftoverAdvice =
    "remove them with rm, ipcrm and kill once nobody needs them, or set CleanDirs, CleanIPC and KillStrays";

}  // namespace cgreap
