// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/jobs/node.h"

namespace cgreap {

inline constexpr std::string_view kDrainReason = "cgreap: stuck job";

enum class DrainAction { none, drain, resume };
constexpr auto names(DrainAction /*unused*/) { return std::array{"none", "drain", "resume"}; }

// From sinfo's "STATE|REASON" for the node. Whatever somebody else has set stays as it is.
DrainAction plan_drain(bool has_stuck_job, std::string_view state_and_reason);

bool has_stuck_job(Node& node);

// With Drain=yes, drains the node while a job is stuck, and lifts that drain afterwards.
// On a healthy node it asks the controller once after each boot.
void update_drain(Node& node, bool stuck);

// The same, but a failure is logged, and false is returned.
bool try_to_update_drain(Node& node, bool stuck);

}  // namespace cgreap
