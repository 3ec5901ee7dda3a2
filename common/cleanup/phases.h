// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/job/pass.h"

namespace cgreap {

PhaseResult kill_tasks(Pass& pass);
PhaseResult remove_dirs(Pass& pass);

// Runs the phases in order, up to the first that stops.
PhaseResult run_phases(Pass& pass);

PhaseResult count_ooms(Pass& pass);

// Takes the end of a pass into the job's progress. A wait that ends by no event of its own gets a time to try again.
void note_end_of_pass(Node& node, Progress& progress, Stop& stop);

// Logs what is new, and stores the progress or, once the job is done with, its outcome.
void record_progress(Node& node, const Job& job, const Progress& before, Progress after);

// Ends the stored cleanup with the result "requeued", if a new run has begun since. Returns whether it did.
bool close_if_requeued(Node& node, Job& job);

}  // namespace cgreap
