// SPDX-License-Identifier: GPL-2.0-or-later
#include "epilog/job_report.h"

#include "common/job/left_behind.h"
#include "common/job/survey.h"
#include "common/leftovers/leftovers.h"

namespace cgreap {
namespace {

constexpr Duration kLongerThanUsualIo = 500ms;

bool is_blocked(Pid pid) {
    const auto thread = read_process(blocked_thread(pid));
    return thread && (thread->state == 'D' || thread->state == 'I' || thread->state == 'T');
}

// In a live job, a wait for I/O is nobody's business unless it keeps the job from ending.
std::vector<Pid> suspects_in(Node& node, const Job& job, Verdict verdict) {
    auto pids = node.dying_among(node.open_tree(job)->processes());
    // Beside a task that cannot die, a slurmstepd only waits for that task.
    const bool should_have_exited = verdict == Verdict::ending && pids.empty();
    for (const auto& stepd : node.stepds()) {
        if (stepd.job == job.id && (should_have_exited || is_blocked(stepd.pid))) pids.push_back(stepd.pid);
    }
    std::ranges::sort(pids);
    return pids;
}

std::vector<StuckTask> examine_lasting(Node& node, const Job& job, Verdict verdict, const std::vector<Pid>& before) {
    std::vector<Pid> lasting;
    std::ranges::set_intersection(before, suspects_in(node, job, verdict), std::back_inserter(lasting));
    return examine_tasks(lasting);
}

JobReport report_on_present_job(Node& node, const Job& job, Verdict verdict) {
    const auto progress = current_progress(node, job);
    JobReport report{.verdict = verdict, .reaping_began = progress.has_value()};
    report.is_overdue = progress && progress->overdue_since;
    report.outcome = progress.value_or(new_progress(node, job)).outcome;
    Outcome& outcome = report.outcome;
    const auto tree = node.open_tree(job);
    if (!outcome.uid) outcome.uid = node.user_of(job);
    if (!progress || !progress->counters_read)
        take_counters(outcome, node.layout().traits(), tree->memory_events(), job.record.get());
    const auto usage = tree->memory();
    if (usage) {
        outcome.left = usage->total;
        outcome.shared = usage->notable_shared();
    }
    if (outcome.leftovers && outcome.leftovers->is_done) {
        report.leftovers = leftovers_still_there(node.state(), report.outcome.job);
    } else if (usage && outcome.shared > Bytes{} && outcome.uid) {
        report.leftovers = find_shared_memory({*outcome.uid, outcome.user}, tree->memory_cgroups(), *usage);
    }
    return report;
}

// Takes two samples of all the jobs at once.
std::vector<JobReport> report_on_jobs(Node& node, const Survey& survey) {
    const auto suspects =
        transformed(survey.jobs, [&](const auto& judged) { return suspects_in(node, judged.job, judged.verdict); });
    if (!std::ranges::all_of(suspects, &std::vector<Pid>::empty)) std::this_thread::sleep_for(kLongerThanUsualIo);

    std::vector<JobReport> reports;
    for (const auto& [job, verdict] : survey.jobs) {
        const auto& before = suspects[reports.size()];
        reports.push_back(report_on_present_job(node, job, verdict));
        if (!before.empty()) reports.back().stuck_now = examine_lasting(node, job, verdict, before);
    }
    return reports;
}

std::optional<JobReport> report_on_latest_run(Node& node, const std::string& name) {
    const auto is_meant = [&](const Job& job) {
        return job.goes_by(name) || (job.record && job.record->run.array == name);
    };
    Survey survey = survey_jobs(node, AskController::if_undecided, is_meant);
    // Without a cgroup plugin, a running job has a slurmstepd and nothing else.
    if (const auto id = parse_number<JobId>(name); id && survey.jobs.empty()) {
        Job job = node.find_job(*id);
        if (node.verdict(job) == Verdict::live) survey.jobs.push_back({std::move(job), Verdict::live});
    }
    if (!survey.jobs.empty()) {
        JobReport report = std::move(report_on_jobs(node, survey).front());
        // A worker may have finished the job since it was listed, and then only the history has it.
        Job& job = survey.jobs.front().job;
        const bool had_files = job.files.any();
        node.look_up(job);
        const bool is_finished = had_files && !job.files.any() && job.dirs.empty();
        if (!is_finished) return report;
    }

    auto outcome = History(node.state()).find(name);
    if (!outcome) return std::nullopt;
    JobReport report{.reaping_began = true, .outcome = std::move(*outcome)};
    report.leftovers = leftovers_still_there(node.state(), report.outcome.job);
    // Its cgroup is gone, so what has been removed since is known only from its files.
    Outcome& stored = report.outcome;
    const Bytes gone = stored.leftovers.value_or(LeftoverCounts{}).bytes - report.leftovers.counts.bytes;
    stored.left = stored.left - gone;
    stored.shared = MemoryUsage{.shared = stored.shared - gone}.notable_shared();
    return report;
}

}  // namespace

std::optional<JobReport> report_on_job(Node& node, const std::string& name) {
    auto report = report_on_latest_run(node, name);
    if (!report) return std::nullopt;
    if (report->leftovers.counts.has_any())
        report->leftover_advice = advice_on_leftovers(node.config(), report->outcome, report->leftovers);
    report->removed = node.history().removed_after(report->outcome);
    const Outcome& latest = report->outcome;
    report->earlier_runs = node.history().runs_of(latest.job);
    std::erase_if(report->earlier_runs,
                  [&](const Outcome& run) { return run.began >= latest.run_started.value_or(latest.began); });
    return report;
}

std::vector<JobReport> report_on_troubled_jobs(Node& node) {
    Survey survey = survey_jobs(node, AskController::if_undecided);
    std::erase_if(survey.jobs, [&](const JudgedJob& judged) {
        const bool needs_cleanup = judged.job.files.progress || judged.verdict == Verdict::dead;
        return !needs_cleanup && suspects_in(node, judged.job, judged.verdict).empty();
    });
    auto reports = report_on_jobs(node, survey);
    std::erase_if(reports, [](const JobReport& report) {
        return !report.reaping_began && report.verdict != Verdict::dead && report.stuck_now.empty();
    });
    return reports;
}

std::vector<StuckTask> blocked_tasks() {
    std::vector<Pid> pids;
    for (const auto& [pid, process] : read_process_table()) {
        // Idle kernel threads are in state I too.
        if (process.state == 'D' || (process.state == 'I' && process.has_memory)) pids.push_back(pid);
    }
    return examine_tasks(pids);
}

}  // namespace cgreap
