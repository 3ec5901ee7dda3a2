// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/state/outcome.h"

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

// For a command that an admin may paste.
std::string shell_word(std::string_view text);

// "other files on tmpfs"
std::string part_in_words(MemoryPart part);

// "1.5G in container 0123456789ab, 200M in what job 7 left". It is escaped.
std::string holders_in_words(std::span<const MemoryHolder> holders);

// What to do about a part that has too much.
std::string advice_for(MemoryPart part);

// "1 job", "2 jobs".
std::string counted(std::uint64_t count, std::string_view noun);

}  // namespace cgreap
