// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/reap/sweep.h"

#include <thread>

#include "common/base/error.h"
#include "common/slurm/cgroup_names.h"
#include "common/sys/child.h"
#include "common/sys/host.h"

namespace cgreap {
namespace {

// A sweep has Slurm's lock most of the time, and flock is not fair to those who wait for it.
constexpr Duration kStretch = 100ms;
constexpr Duration kBreather = 1ms;

// Past Timeout, so that a task that survives is seen to be stuck.
constexpr Duration kMargin = 1500ms;

constexpr Duration kLongestStrandedReclaim = 5min;

bool has_sluid(const Job& job) {
    return std::ranges::any_of(job.dirs, [](const JobDir& dir) { return is_sluid(dir.name); });
}

}  // namespace

Survey survey_jobs(Node& node, AskController ask, const JobFilter& wanted) {
    Survey survey;
    bool undecided = false;
    bool with_sluids = false;
    auto jobs = node.witness().list_jobs();
    survey.jobs.reserve(jobs.size());
    for (auto& job : jobs) {
        if ((job.dirs.empty() && !job.files.mark && !job.files.progress) || !wanted(job)) continue;
        const Verdict verdict = node.verdict(job);
        if (verdict == Verdict::unknown) {
            undecided = true;
            with_sluids = with_sluids || has_sluid(job);
        }
        survey.jobs.push_back({std::move(job), verdict});
    }
    if (!undecided || ask == AskController::never) return survey;

    survey.controller_error = node.witness().ask_controller(with_sluids);
    for (auto& [job, verdict] : survey.jobs) {
        if (verdict == Verdict::unknown) verdict = node.verdict(job);
    }
    return survey;
}

void reap_surveyed(Node& node, const Survey& survey, const std::function<void(const Outcome&)>& on_outcome) {
    refuse_suspension();
    std::map<std::string, Outcome> unfinished;
    Deadline stretch(kStretch);
    const auto attempt = [&](const Job& job, bool last_chance) {
        Outcome outcome = node.reap(job);
        unfinished.erase(job.name);
        if (will_pass_soon(outcome) && !last_chance) {
            unfinished.emplace(job.name, std::move(outcome));
        } else {
            on_outcome(outcome);
        }
        if (!stretch.passed()) return;
        std::this_thread::sleep_for(kBreather);
        stretch = Deadline(kStretch);
    };
    for (const auto& [job, verdict] : survey.jobs) {
        if (is_over(verdict)) attempt(job, false);
    }

    for (const Deadline deadline(node.settings().timeout + kMargin); !unfinished.empty();) {
        std::this_thread::sleep_for(50ms);
        const bool last_chance = deadline.passed();
        auto vanished = unfinished;
        for (const auto& job : node.witness().list_jobs()) {
            if (vanished.erase(job.name) > 0) attempt(job, last_chance);
        }
        // Another process has finished these.
        for (auto& [name, outcome] : vanished) {
            unfinished.erase(name);
            outcome.result = Result::clean;
            outcome.reason = Reason::none;
            on_outcome(outcome);
        }
    }
    node.layout().remove_empty_user_dirs();
    node.ledger().flush();
}

Bytes reclaim_stranded(Node& node, const Survey& survey, bool dry_run) {
    const auto is_idle = [&] { return !node.witness().any_stepd(); };
    const auto is_dead = [](const JudgedJob& judged) { return judged.verdict == Verdict::dead; };
    const auto is_surveyed = [&](const Job& job) {
        return job.dirs.empty() || std::ranges::any_of(survey.jobs, [&](const auto& judged) {
                   return judged.job.name == job.name && node.verdict(job) == Verdict::dead;
               });
    };
    if (!std::ranges::all_of(survey.jobs, is_dead) || !is_idle() ||
        (!dry_run && !std::ranges::all_of(node.witness().list_jobs(), is_surveyed))) {
        throw Error("a job is live or may be, and reclaim at Slurm's root would take its cache too");
    }
    const Bytes before = node.layout().stranded_memory().value_or(Bytes{});
    if (dry_run) return before;

    const Deadline deadline(kLongestStrandedReclaim);
    if (!supervise_child([&] { node.layout().reclaim_at_root(is_idle); },
                         [&] { return !deadline.passed() && is_idle(); })) {
        throw Error(deadline.passed() ? "reclaim at Slurm's root has stalled"
                                      : "a job started, so reclaim at Slurm's root was stopped");
    }
    return before - node.layout().stranded_memory().value_or(Bytes{});
}

}  // namespace cgreap
