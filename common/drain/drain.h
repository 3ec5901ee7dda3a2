// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/pass/pass.h"

namespace cgreap {

// Drain and Resume: they keep the node's state and comment at the controller in step with what the node shows.

// The work of cgreap-unkillable. Slurm is about to drain the node, and with that to overwrite an admin's reason.
void note_state_before_slurms_drain(Node& node);

// Whether the controller has to be asked. On a healthy node that is so once after each boot.
bool needs_node_state_update(Node& node);

// Asks the controller if that is needed, and then drains, resumes and comments as the settings say.
// `stuck_jobs` are those that the caller has seen, which a StateDir that cannot be written does not show.
// Returns whether the node is settled, so that nothing is left to take back later.
bool update_node_state(Node& node, std::span<const Outcome> stuck_jobs = {});

// The same for an epilog, which only drains, and logs its errors.
void drain_if_needed(Node& node, std::span<const Outcome> stuck_jobs);

// The next job must not start beside a process that holds its GPU, so this comes before Slurm is released.
PhaseResult drain_for_device_holders(Pass& pass);

// A slurmstepd that gives up on a task leaves its step's directories. Where slurmd has no log file that would tell
// of it, they are the only sign of Slurm's drain.
void look_for_sign_of_slurms_drain(Node& node, const Job& job);

}  // namespace cgreap
