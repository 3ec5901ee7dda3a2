// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <string>
#include <vector>

#include "common/state/outcome.h"

namespace cgreap {

// The one line that says what became of a job.
std::string result_line(const Outcome& outcome);

// That Reclaim=always could not keep its promise.
std::string late_cache_line(const Outcome& outcome);

// "PID:COMMAND", escaped.
std::string pid_and_command(const Process& process);

// Who was left in the tree, and killed.
std::string leftovers_line(const Outcome& outcome);

// "cause=nfs mount=/home", with the module or the device where one is to blame.
std::string cause_fields(const StuckTask& task);
// The evidence against a task that survived, which is often gone by the time that someone looks.
std::string stuck_task_line(const Outcome& outcome, const StuckTask& task);

std::string killed_stray_line(const Outcome& outcome, const Process& stray, bool is_proven);
std::string device_holder_line(const Outcome& outcome, const Process& holder, std::string_view device);
std::string would_go_line(const Outcome& outcome, const Leftover& leftover);

// For what was removed after a user's last process had gone.
std::string late_removal_line(std::string_view user, const LeftoverCounts& counts);

}  // namespace cgreap
