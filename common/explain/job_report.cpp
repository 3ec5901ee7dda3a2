// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/explain/job_report.h"

#include <thread>

#include "common/jobs/stuck_tasks.h"
#include "common/jobs/survey.h"
#include "common/leftovers/shared_memory.h"
#include "common/reap/counters.h"
#include "common/reap/progress.h"

namespace cgreap {
namespace {

constexpr Duration kLongerThanUsualIo = 500ms;

bool is_blocked(Pid pid) {
    const auto thread = read_process(blocked_thread(pid));
    return thread && (thread->state == 'D' || thread->state == 'I' || thread->state == 'T');
}

// In a live job, a wait for I/O is nobody's business unless it keeps the job from ending.
std::vector<Pid> suspects_in(LocalNode& node, const Job& job, Verdict verdict) {
    auto pids = node.layout().open(job.dirs)->processes();
    std::erase_if(pids, [&](Pid pid) { return !is_dying(pid); });
    for (const auto& stepd : node.stepds()) {
        if (stepd.job == job.id && (verdict == Verdict::ending || is_blocked(stepd.pid))) pids.push_back(stepd.pid);
    }
    std::ranges::sort(pids);
    return pids;
}

std::vector<StuckTask> examine_lasting(LocalNode& node, const Job& job, Verdict verdict,
                                       const std::vector<Pid>& before) {
    std::vector<Pid> lasting;
    std::ranges::set_intersection(before, suspects_in(node, job, verdict), std::back_inserter(lasting));
    return node.examine(lasting);
}

void add_stored_leftovers(const Node& node, JobReport& report) {
    const Outcome& outcome = report.outcome;
    report.leftovers = still_there(node.leftovers().of_job(outcome.job));
    // The first release stored no list.
    if (outcome.leftovers || outcome.shared == Bytes{} || !outcome.uid) return;
    report.leftovers = find_shared_memory(*outcome.uid, std::nullopt);
    report.leftovers_are_proven = false;
}

JobReport report_on_present_job(LocalNode& node, const Job& job, Verdict verdict) {
    const auto progress = current_progress(node, job);
    JobReport report{.verdict = verdict, .reaping_began = progress.has_value()};
    report.outcome = progress ? *progress : new_outcome(node, job);
    Outcome& outcome = report.outcome;
    const auto tree = node.layout().open(job.dirs);
    if (!outcome.uid) outcome.uid = node.user_of(job);
    if (!outcome.counters_read) {
        take_counters(outcome, tree->version(), tree->memory_events(), node.store().record(job.name));
    }
    if (const auto usage = tree->memory()) {
        outcome.left = usage->total;
        outcome.shared = usage->notable_shared();
    }
    if (outcome.leftovers) {
        add_stored_leftovers(node, report);
    } else if (outcome.shared > Bytes{} && outcome.uid) {
        report.leftovers = find_shared_memory(*outcome.uid, tree->memory_cgroups());
    }
    return report;
}

// Takes two samples of all the jobs at once.
std::vector<JobReport> report_on_jobs(LocalNode& node, const Survey& survey) {
    std::vector<std::vector<Pid>> suspects;
    suspects.reserve(survey.jobs.size());
    for (const auto& [job, verdict] : survey.jobs) suspects.push_back(suspects_in(node, job, verdict));
    if (!std::ranges::all_of(suspects, &std::vector<Pid>::empty)) std::this_thread::sleep_for(kLongerThanUsualIo);

    std::vector<JobReport> reports;
    for (const auto& [job, verdict] : survey.jobs) {
        const auto& before = suspects[reports.size()];
        reports.push_back(report_on_present_job(node, job, verdict));
        if (!before.empty()) reports.back().stuck_now = examine_lasting(node, job, verdict, before);
    }
    return reports;
}

}  // namespace

std::optional<JobReport> report_on_job(LocalNode& node, const std::string& name) {
    const auto is_meant = [&](const Job& job) {
        return job.goes_by(name) || (job.files.any() && new_outcome(node, job).array == name);
    };
    Survey survey = survey_jobs(node, AskController::if_undecided, is_meant);
    // Without a cgroup plugin, a running job has a slurmstepd and nothing else.
    if (const auto id = parse_number<JobId>(name); id && survey.jobs.empty()) {
        Job job = node.find_job(*id);
        if (node.verdict(job) == Verdict::live) survey.jobs.push_back({std::move(job), Verdict::live});
    }
    if (!survey.jobs.empty()) return std::move(report_on_jobs(node, survey).front());

    auto outcome = History(node.state()).find(name);
    if (!outcome) return std::nullopt;
    JobReport report{.reaping_began = true, .outcome = std::move(*outcome)};
    add_stored_leftovers(node, report);
    return report;
}

std::vector<JobReport> report_on_troubled_jobs(LocalNode& node) {
    Survey survey = survey_jobs(node, AskController::never);
    std::erase_if(survey.jobs, [&](const JudgedJob& judged) {
        return !judged.job.files.progress && suspects_in(node, judged.job, judged.verdict).empty();
    });
    auto reports = report_on_jobs(node, survey);
    std::erase_if(reports, [](const JobReport& report) { return !report.reaping_began && report.stuck_now.empty(); });
    return reports;
}

std::vector<StuckTask> blocked_tasks() {
    auto pids = user_space_pids();
    std::erase_if(pids, [](Pid pid) {
        const Process process = read_process(pid).value_or(Process{});
        // Idle kernel threads are in state I too.
        return process.state != 'D' && !(process.state == 'I' && process.has_memory);
    });
    return examine_tasks(pids);
}

std::map<std::string, LeftoverCounts> jobs_with_leftovers(const Node& node) {
    std::map<std::string, LeftoverCounts> jobs;
    for (const auto& job : node.leftovers().jobs()) {
        const LeftoverCounts counts = still_there(node.leftovers().of_job(job)).counts;
        if (counts.has_any()) jobs.emplace(job, counts);
    }
    return jobs;
}

}  // namespace cgreap
