// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/leftovers/leftovers.h"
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
// The job's standing and the next step. Its severity is "ok" for a wait that is routine.
Finding brief_of(const JobReport& report);

std::string removed_text(std::span<const RemovedThing> things, bool names_jobs);
Json json_of(const RemovedThing& thing);

// Everything that `why` has found on the node.
struct NodeAnswer {
    std::vector<Finding> findings;  // the most urgent first
    std::vector<JobReport> jobs;
    StayingThings staying;
};

// The verdict and the next step first, and each piece of advice once. It fits on a screen of 24 lines.
std::string short_answer_text(const NodeAnswer& answer);
// "alice: 1.4G from 6 ended jobs, kept by job 4", and the advice below it.
std::string groups_text(std::span<const StayingGroup> groups);
Json json_of(const StayingGroup& group);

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
