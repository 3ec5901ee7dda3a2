// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/state/outcome.h"

namespace cgreap {

// Escapes a value, because a name that a user chose must not pass for another field.
std::string field_value(std::string_view text);

// The counts that are not zero, each after a blank.
std::string leftover_fields(const LeftoverCounts& counts, bool is_dry_run = false);

// The one line that says what became of a job.
std::string result_line(const Outcome& outcome, bool is_dry_run = false);

// That Reclaim=always could not keep its promise.
std::string late_cache_line(const Outcome& outcome);

// "PID:COMMAND", escaped.
std::string pid_and_command(const Process& process);

// Who was left in the tree, and killed.
std::string victims_line(const Outcome& outcome);

// "cause=nfs mount=/home", with the module or the device where one is to blame.
std::string cause_fields(const StuckTask& task);
// The evidence against a task that survived, which is often gone by the time that someone looks.
std::string stuck_task_line(const Outcome& outcome, const StuckTask& task);

// For a job whose result line comes only when its wait is over. It has none of the fields that a tally adds up.
std::string end_line(const Outcome& outcome);

// With an empty job, the stray was killed after the epilog.
std::string killed_stray_line(std::string_view job, std::string_view user, const Process& stray, bool is_proven);
std::string device_holder_line(const Outcome& outcome, const Process& holder, std::string_view device);
std::string would_go_line(const Outcome& outcome, const Leftover& leftover);
// For what was removed after the epilog.
std::string late_removal_line(std::string_view user, const LeftoverCounts& counts);
std::string removed_line(std::string_view user, const RemovedThing& thing);

}  // namespace cgreap
