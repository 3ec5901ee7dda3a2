// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/job/finding.h"
#include "common/job/node.h"

namespace cgreap {

// What Slurm drains a node for by itself, apart from a task that it cannot kill. cgreap lifts none of these drains.
CGREAP_NAMED_ENUM(FailureKind, prolog, epilog, batch_step, full_spool_dir, duplicate_job)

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

// A finding of the kind "drained", which says for which job, and whether it is safe to resume the node.
// Nothing for a node that is in service. Asks the controller, and throws if it does not answer.
// `is_short_of_memory` gives nothing if the memory cannot be read.
using ShortageTest = std::optional<bool> (*)(Node&);
std::optional<Finding> explain_drain(Node& node, ShortageTest is_short_of_memory);

}  // namespace cgreap
