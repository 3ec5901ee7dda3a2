// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <optional>
#include <string>

#include "common/base/ids.h"
#include "common/slurm/controller.h"

namespace cgreap {

// The node as the controller has it.
struct NodeState {
    std::string state;
    std::string reason;  // Slurm 24.11 goes on showing the reason of a drain that was lifted

    bool is_in_service() const;
    // Drained, and not also planned for a reboot, for maintenance or the like.
    bool is_only_drained() const;
};

// From sinfo's "STATE|REASON". Throws if there is no such line.
NodeState parse_node_state(std::string_view text);

// The reason without the notes that the controller itself appends, as it does when the node is rebooted.
std::string_view without_controllers_notes(std::string_view reason);
// Whether the reason is the one that Slurm gives for an unkillable task, with nothing that an admin has added.
bool is_kill_task_failed(std::string_view reason);
// From 25.05 on that reason names the job.
std::optional<JobId> job_in_reason(std::string_view reason);

NodeState ask_node_state(const Controller& controller, const std::string& node);
// When the reason was set, or when the controller last added a note to it.
std::optional<Time> ask_time_of_reason(const Controller& controller, const std::string& node);
// Empty if it has none.
std::string ask_node_comment(const Controller& controller, const std::string& node);

void drain_node(const Controller& controller, const std::string& node, std::string_view reason);
void undrain_node(const Controller& controller, const std::string& node);
void set_node_comment(const Controller& controller, const std::string& node, std::string_view comment);

}  // namespace cgreap
