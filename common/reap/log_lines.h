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

// The evidence against a task that survived, which is often gone by the time that someone looks.
std::string stuck_task_line(const Outcome& outcome, const StuckTask& task);

}  // namespace cgreap
