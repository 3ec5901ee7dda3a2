// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/drain/logged_failure.h"
#include "common/node/finding.h"
#include "common/settings/config.h"

namespace cgreap {

// Adds to the finding of a drained node what slurmd's log says of the failure, and what to do. Asks the controller.
Finding explain_failure(const Config& config, FailureKind kind, std::string_view reason, Finding finding);

}  // namespace cgreap
