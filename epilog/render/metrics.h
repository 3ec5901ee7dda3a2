// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/checks/node_check.h"
#include "common/outcome/outcome.h"

namespace cgreap {

struct HealthRun {
    bool has_valid_settings = false;
    bool swept = false;
};

// In Prometheus's text format. No label names a job or a user.
std::string metrics_text(const CheckResult& check, const Totals& totals, HealthRun run, Time now);

}  // namespace cgreap
