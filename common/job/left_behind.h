// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/job/node.h"

namespace cgreap {

// The stored lists of what ended jobs have left outside their cgroups.

std::map<std::string, LeftoverList> stored_leftovers(const Store& state);
// Beyond 256 jobs, the list of the oldest is dropped.
void store_leftovers(const Store& state, const std::string& job, const LeftoverList& list);

// The list without what has gone since. Those that it only counts are taken to stay while any named file does.
LeftoverList still_there(LeftoverList list);

// The same for a job's stored list.
LeftoverList leftovers_still_there(const Store& state, const std::string& job);

// The ended jobs that have left something which is still there.
std::map<std::string, LeftoverCounts> jobs_with_leftovers(const Node& node);

// Drops the lists of the jobs whose leftovers have all gone.
void forget_gone_leftovers(const Node& node);

// How to remove a user's files in these folders now, whatever the settings lack for that.
std::string advice_to_clean(const Settings& settings, const std::string& user, const std::set<std::string>& folders,
                            bool has_ipc);

// What to do about the things that one user's jobs have left.
std::string advice_on_leftovers(const Config& config, const Outcome& job, const LeftoverList& list);

}  // namespace cgreap
