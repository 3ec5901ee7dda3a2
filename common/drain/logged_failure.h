// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "common/base/clock.h"
#include "common/base/ids.h"

namespace cgreap {

// What Slurm drains a node for by itself, apart from a task that it cannot kill. cgreap lifts none of these drains.
enum class FailureKind { prolog, epilog, batch_step, full_spool_dir, duplicate_job };
inline constexpr std::array kFailureKinds{FailureKind::prolog, FailureKind::epilog, FailureKind::batch_step,
                                          FailureKind::full_spool_dir, FailureKind::duplicate_job};

std::optional<FailureKind> failure_in_reason(std::string_view reason);

// Its texts are escaped.
struct LoggedFailure {
    Time time;
    std::optional<JobId> job;
    std::string what;   // such as "the prolog of job 7 exited with status 3"
    std::string error;  // the line that says most about the cause, if there is one
};

// The failure of that kind in slurmd's log that is nearest to the drain, and at most five minutes from it.
// If the time of the drain is unknown, it is the last one.
std::optional<LoggedFailure> find_logged_failure(std::string_view log, FailureKind kind, std::optional<Time> drained,
                                                 Time now);

}  // namespace cgreap
