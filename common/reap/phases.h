// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/pass/pass.h"

namespace cgreap {

PhaseResult kill_tasks(Pass& pass);
PhaseResult count_ooms(Pass& pass);
PhaseResult remove_dirs(Pass& pass);

// Runs the phases in order, up to the first that stops.
PhaseResult run_phases(Pass& pass);

}  // namespace cgreap
