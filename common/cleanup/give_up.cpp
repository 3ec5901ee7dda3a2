// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/cleanup/cleanup.h"
#include "common/cleanup/follower.h"
#include "common/cleanup/phases.h"

namespace cgreap {

bool give_up_held_job(Node& node, const Job& job) {
    bool is_done = false;
    node.try_with_claim_on(job.name, [&] {
        const auto tree = node.open_tree(job);
        is_done = tree->is_removed() || !tree->has_only_hold();
        if (is_done || !tree->try_lock()) return;
        Progress progress = new_progress(node, job);
        const PassOptions options;
        Pass pass{node, job, *tree, progress, options};
        const PhaseResult stop = remove_dirs(pass);
        is_done = !stop || stop->result == Result::requeued;
        if (!stop)
            node.try_to_store([&] { forget_job(node.state(), job.name, progress.outcome.began); },
                              InDryRun::goes_ahead);
    });
    node.layout().remove_empty_user_dirs();
    return is_done;
}

void give_up_held_jobs(Node& node, bool asks_about_all, Duration retry_time) {
    const auto is_only_held = [&](const Job& job) {
        return !job.dirs.empty() && (asks_about_all || !may_be_between_steps(job)) &&
               node.open_tree(job)->has_only_hold();
    };
    const auto is_done = [&](const JudgedJob& judged) {
        return !is_over(judged.verdict) || give_up_held_job(node, judged.job);
    };
    auto jobs = survey_jobs(node, AskController::if_undecided, is_only_held).jobs;
    for (const Deadline deadline(retry_time);; node.sleep(50ms)) {
        std::erase_if(jobs, is_done);
        if (jobs.empty() || deadline.passed()) return;
    }
}

}  // namespace cgreap
