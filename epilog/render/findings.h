// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/checks/node_check.h"
#include "epilog/render/json.h"

namespace cgreap {

Json json_of(std::span<const Finding> findings);

// Each with its advice on a line below.
std::string findings_text(std::span<const Finding> findings);

// "1 stuck job, 2 leaked jobs". It has counts and fixed words only, so it is safe in a drain reason or a shell.
std::string check_summary(const CheckResult& check);

int nagios_status(Severity severity);

}  // namespace cgreap
