// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/job/node.h"

namespace cgreap {

struct JudgedJob {
    Job job;
    Verdict verdict = Verdict::unknown;
};

struct Survey {
    std::vector<JudgedJob> jobs;
    bool asked_controller = false;
    std::string controller_error;  // why some are unknown
};

enum class AskController { never, if_undecided };

using JobFilter = std::function<bool(const Job&)>;

// Judges the jobs that have a directory or an unfinished cleanup. It lists, then probes, then asks, because in that
// order a job that is just starting comes out as live.
Survey survey_jobs(
    Node& node, AskController ask, const JobFilter& wanted = [](const Job&) { return true; });

}  // namespace cgreap
