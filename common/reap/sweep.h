// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/reap/node.h"

namespace cgreap {

struct JudgedJob {
    Job job;
    Verdict verdict = Verdict::unknown;
};

struct Survey {
    std::vector<JudgedJob> jobs;
    std::string controller_error;  // why some are unknown
};

enum class AskController { never, if_undecided };

using JobFilter = std::function<bool(const Job&)>;

// Lists, then probes, then asks, in the order that makes a job that is just starting come out as live.
// Covers the jobs that have a directory, an epilog's mark or an unfinished cleanup.
Survey survey_jobs(
    Node& node, AskController ask, const JobFilter& wanted = [](const Job&) { return true; });

// Reaps the jobs that are over, and returns to those that need a moment for as long as Timeout allows.
// `on_outcome` is called once for each, with where it ended up.
void reap_surveyed(Node& node, const Survey& survey, const std::function<void(const Outcome&)>& on_outcome);

// Reclaims what no job's directory reaches any more. Throws, or stops, unless the node has no live job.
Bytes reclaim_stranded(Node& node, const Survey& survey, bool dry_run);

}  // namespace cgreap
