// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <optional>

#include "common/base/clock.h"
#include "common/base/names.h"
#include "common/slurm/stepd.h"

namespace cgreap {

enum class Verdict { live, ending, dead, unknown };

constexpr auto names(Verdict /*unused*/) { return std::array{"live", "ending", "dead", "unknown"}; }

struct ControllerAnswer {
    Time asked;
    bool has_job_here = true;
};

struct Evidence {
    Presence stepd = Presence::unknown;
    std::optional<Time> epilog;                  // when an epilog began, if its mark can be relied on
    std::optional<ControllerAnswer> controller;  // nothing if it was not asked, or could not say
    std::optional<Time> latest_start;            // of a run or a slurmstepd of the job
};

// A requeue reuses the job id, so word of a job's end is void once anything of the job has started after it.
Verdict judge(const Evidence& evidence);

// Whether a new run has begun since the job was found dead.
bool has_restarted(const Evidence& evidence, Time found_dead);

inline bool is_over(Verdict verdict) { return verdict == Verdict::dead || verdict == Verdict::ending; }

}  // namespace cgreap
