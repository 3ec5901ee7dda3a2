// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/job/node.h"

namespace cgreap {

// What the node itself shows that speaks against giving it new jobs.
struct NodeTrouble {
    std::set<DrainKind> kinds;
    std::vector<Outcome> stuck_jobs;
    // Why Slurm's own drain cannot be lifted yet, as in "job 7 is stuck". Empty for a node that was seen to be clean.
    std::string obstacle;

    void add_stuck_job(const Outcome& outcome);
};

// Only what Drain can name. It leaves the obstacle of a node that is merely not clean empty.
NodeTrouble find_reasons_to_drain(Node& node);
// That, and whatever else keeps the node from being clean. It reads the status of every process.
NodeTrouble find_all_trouble(Node& node);

// A process that a health check has found to be a critical fault.
struct FaultyProcess {
    std::optional<DrainKind> kind;
    Pid pid{};
    std::optional<std::int64_t> started;  // in milliseconds from boot, which tells it from a later one with that pid
    std::string job;

    CGREAP_FIELDS(kind, pid, started, job)
};

// What to do about the node's state and its comment at the controller. Whatever somebody else has set stays as it is.

inline constexpr std::size_t kMostResumesInADay = 3;

enum class DrainAction {
    none,
    wait,  // the drain is one that cgreap may lift, but not yet, or Slurm is about to overwrite its reason
    drain,
    resume,         // lift cgreap's own drain
    resume_slurms,  // lift "Kill task failed"
    stay_drained,   // that must not be lifted
    restore,        // put back the reason that it has overwritten
};

// What cgreap-unkillable found, just before Slurm put "Kill task failed" in the place of the node's reason.
struct EarlierDrain {
    std::string reason;  // empty if the controller did not say whether the node was in service
    Time noted;

    CGREAP_FIELDS(reason, noted)
};

struct DrainFacts {
    NodeState node;
    NodeTrouble trouble;
    std::size_t resumes_in_last_day = 0;
    std::optional<EarlierDrain> earlier_drain;
    bool slurms_drain_is_due = false;  // cgreap-unkillable has run a short while ago
};

// "cgreap: stuck job"
std::string_view drain_reason_for(DrainKind kind);
// Nothing if the reason is not one of cgreap's.
std::optional<DrainKind> kind_in_drain_reason(std::string_view reason);
// It is not Slurm's own reason any more, so nothing lifts it but an admin.
std::string reason_to_stay_drained(const DrainFacts& facts);

// What cgreap-unkillable notes, given the node's state, or nothing where the controller did not answer.
std::optional<EarlierDrain> drain_to_note(const std::optional<NodeState>& node,
                                          const std::optional<EarlierDrain>& noted, Time now);

// The most urgent trouble that the settings drain for.
std::optional<DrainKind> kind_to_drain_for(const NodeTrouble& trouble, const Settings& settings);

DrainAction plan_drain(const DrainFacts& facts, const Settings& settings);

// The comment to set, which may be empty. Nothing if the present one is right, or is an admin's.
std::optional<std::string> plan_comment(std::string_view present, const NodeTrouble& trouble);

}  // namespace cgreap
