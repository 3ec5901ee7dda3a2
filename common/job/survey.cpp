// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/job/survey.h"

namespace cgreap {

Survey survey_jobs(Node& node, AskController ask, const JobFilter& wanted) {
    Survey survey;
    std::vector<Job> undecided;
    for (auto& job : node.list_jobs()) {
        if (job.dirs.empty() && !job.files.has_cleanup()) continue;
        if (!wanted(job)) continue;
        const Verdict verdict = node.verdict(job);
        if (verdict == Verdict::unknown) undecided.push_back(job);
        survey.jobs.push_back({std::move(job), verdict});
    }
    if (undecided.empty() || ask == AskController::never) return survey;

    survey.asked_controller = true;
    survey.controller_error = failure_of([&] { node.ask_controller(undecided); }).value_or("");
    for (auto& [job, verdict] : survey.jobs) {
        if (verdict == Verdict::unknown) verdict = node.verdict(job);
    }
    return survey;
}

}  // namespace cgreap
