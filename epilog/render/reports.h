// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "epilog/job_report.h"
#include "epilog/node_check.h"
#include "epilog/render/json.h"

namespace cgreap {

Json json_of(std::span<const Finding> findings);

// Each with its advice on a line below.
std::string findings_text(std::span<const Finding> findings);

// "1 stuck job, 2 leaked jobs". It has counts and fixed words only, so it is safe in a drain reason or a shell.
std::string check_summary(const CheckResult& check);

int nagios_status(Severity severity);

std::string report_text(const JobReport& report, bool verbose);
Json json_of(const JobReport& report);

std::string stuck_task_text(const StuckTask& task);

// Each part on a line, with its largest holders.
std::string account_text(const MemoryAccount& account);

Json json_of(const std::optional<MemoryAccount>& account);
Json json_of(const std::vector<MemoryHolder>& holders);

struct HealthRun {
    bool has_valid_settings = false;
    bool swept = false;
};

// In Prometheus's text format. No label names a job or a user.
std::string metrics_text(const CheckResult& check, const Totals& totals, HealthRun run, Time now);

}  // namespace cgreap
