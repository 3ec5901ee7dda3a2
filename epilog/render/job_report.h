// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/reap/job_report.h"
#include "epilog/render/json.h"

namespace cgreap {

std::string report_text(const JobReport& report, bool verbose);
Json json_of(const JobReport& report);

std::string stuck_task_text(const StuckTask& task);

}  // namespace cgreap
