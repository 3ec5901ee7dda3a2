// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/jobs/node.h"

namespace cgreap {

// Where the cleanup of a job stands, from pass to pass, and what is logged of it.

// A cleanup that has not begun, with what the record and the mark say of the job.
Outcome new_outcome(Node& node, const Job& job);

// The stored progress, unless a later run of the job has begun.
std::optional<Outcome> current_progress(const Node& node, const Job& job);

// What is stuck for the log is stuck for check, the metrics and Drain too.
bool is_stuck(Node& node, const Job& job);

// After how long a wait is logged. Nothing for one that is normal however long it lasts.
std::optional<Duration> overdue_after(const Outcome& outcome, const Settings& settings);

// Logs what is new, and stores the progress or, once the job is done with, its outcome.
void record_progress(Node& node, const Job& job, const Outcome& before, Outcome after);

// Ends the stored cleanup with the result "requeued", if a new run has begun since. Returns whether it did.
bool close_if_requeued(Node& node, Job& job);

}  // namespace cgreap
