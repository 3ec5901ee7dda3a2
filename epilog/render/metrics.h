// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/explain/checkup.h"
#include "common/state/outcome.h"

namespace cgreap {

// In Prometheus's text format. No label names a job or a user.
std::string metrics_text(const Checkup& checkup, const Totals& totals, bool swept, Time now);

}  // namespace cgreap
