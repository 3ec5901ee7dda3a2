// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/reap/node_trouble.h"
#include "common/slurm/node_state.h"

namespace cgreap {

// What to do about the node's state and its comment at the controller. Whatever somebody else has set stays as it is.

inline constexpr std::size_t kMostResumesInADay = 3;

enum class DrainAction {
    none,
    wait,  // the drain is one that cgreap may lift, but not yet
    drain,
    resume,         // lift cgreap's own drain
    resume_slurms,  // lift "Kill task failed"
    stay_drained,   // that has been lifted too often
};

struct DrainFacts {
    NodeState node;
    NodeTrouble trouble;
    std::size_t resumes_in_last_day = 0;
};

// "cgreap: stuck job"
std::string_view drain_reason_for(DrainKind kind);
// Nothing if the reason is not one of cgreap's.
std::optional<DrainKind> kind_in_drain_reason(std::string_view reason);
// It is not Slurm's own reason any more, so nothing lifts it but an admin.
std::string reason_to_stay_drained(std::string_view slurms_reason);

// The most urgent trouble that the settings drain for.
std::optional<DrainKind> kind_to_drain_for(const NodeTrouble& trouble, const Settings& settings);

DrainAction plan_drain(const DrainFacts& facts, const Settings& settings);

// The comment to set, which may be empty. Nothing if the present one is right, or is an admin's.
std::optional<std::string> plan_comment(std::string_view present, const NodeTrouble& trouble);

}  // namespace cgreap
