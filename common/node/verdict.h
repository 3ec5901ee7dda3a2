// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <optional>

#include "common/record/record.h"
#include "common/slurm/stepd.h"

namespace cgreap {

enum class Verdict { live, ending, dead, unknown };

constexpr auto names(Verdict /*unused*/) { return std::array{"live", "ending", "dead", "unknown"}; }

struct ControllerAnswer {
    EndedMark asked;  // when it was asked, and which sockets the job had then
    bool has_job_here = true;
};

struct Evidence {
    StepdProbe stepds;
    std::optional<EndedMark> mark;
    bool mark_is_trusted = false;
    std::optional<ControllerAnswer> controller;  // nothing if it was not asked, or could not say
    std::optional<Timestamp> run_started;        // as the plugin recorded
};

Verdict judge(const Evidence& evidence);

// Whether a new run has begun since a cleanup did.
bool is_requeued(const Evidence& evidence, Timestamp cleanup_began);

inline bool is_over(Verdict verdict) { return verdict == Verdict::dead || verdict == Verdict::ending; }

}  // namespace cgreap
