// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/drain/drain_plan.h"

namespace cgreap {

// Drain and Resume: they keep the node's state and comment at the controller in step with what the node shows.

// The node is settled when the controller was last seen to have nothing that cgreap would have to take back.
struct Settled {
    Bytes log_size;  // that of slurmd's log then

    CGREAP_FIELDS(log_size)
};

// Nothing if the node is not settled.
std::optional<Bytes> settled_at_log_size(const Store& state);
inline void unsettle(const Store& state) { state.remove_if_possible(kSettledFile); }

// A time at which cgreap has lifted Slurm's own drain.
struct Resume {
    Time at;

    CGREAP_FIELDS(at)
};

// Nothing if the node was in service.
std::optional<EarlierDrain> read_earlier_drain(const Config& config);
// Stores what drain_to_note says.
void note_earlier_drain(const Config& config, const std::optional<NodeState>& state);

// Whether a setting, or a reason that has to be put back, gives cgreap a say in the node's state.
bool looks_after_node_state(const Config& config);

// The work of cgreap-unkillable. Slurm is about to drain the node, and with that to overwrite an admin's reason.
void note_state_before_slurms_drain(Node& node);

// Whether cgreap will lift this drain by itself, once the node is clean.
bool will_be_resumed(const Config& config, const NodeState& state);
// Whether the controller has to be asked. On a healthy node that is so once after each boot.
bool needs_node_state_update(Node& node);

// Whether the node's memory is a reason for a drain. Another feature knows that.
using MemoryJudge = bool (*)(Node& node, bool is_drained_for_memory);

// Asks the controller if that is needed, and then drains, resumes and comments as the settings say.
// `stuck_jobs` are those that the caller has seen, which a StateDir that cannot be written does not show.
// Returns whether the node is settled, so that nothing is left to take back later.
bool update_node_state(Node& node, MemoryJudge lacks_memory, std::span<const Outcome> stuck_jobs = {});

// The same for an epilog, which only drains, and logs its errors.
void drain_if_needed(Node& node, MemoryJudge lacks_memory, std::span<const Outcome> stuck_jobs);

// A slurmstepd that gives up on a task leaves its step's directories. Where slurmd has no log file that would tell
// of it, they are the only sign of Slurm's drain.
void look_for_sign_of_slurms_drain(Node& node, const Job& job);

// Changes whenever the controller should hear of something, but for the node's memory.
std::string summary_of_node(Node& node);

}  // namespace cgreap
