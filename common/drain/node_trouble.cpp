// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/drain/drain_plan.h"
#include "common/job/left_behind.h"
#include "common/job/progress.h"

namespace cgreap {

namespace {

bool is_still_there(const FaultyProcess& faulty) {
    const auto process = read_process(faulty.pid);
    if (!process || (process->state == 'Z' && !is_dying(faulty.pid))) return false;
    // Release 0.1.0 did not store the start.
    return !faulty.started || read_start_time(faulty.pid) == Duration(*faulty.started);
}

std::string obstacle_in_job(Node& node, const Job& job) {
    const auto progress = current_progress(node, job);
    if (progress && (progress->overdue_since || progress->outcome.result == Result::failed))
        return fmt::format("the cleanup of job {} cannot go on", job.name);
    if (job.dirs.empty() || node.verdict(job) == Verdict::live) return "";
    const bool has_tasks = node.open_tree(job)->occupancy() == Occupancy::populated;
    return has_tasks ? fmt::format("job {} has left processes in its cgroup", job.name) : "";
}

// Slurm also gives up on a step of a job that goes on, and on tasks that it tracks without cgroups.
std::string obstacle_among_processes(Node& node) {
    const auto processes = read_processes(node.outliving_sigkill(user_space_pids()));
    if (processes.empty()) return "";
    return fmt::format("process {} ({}) cannot finish its exit", processes.front().pid,
                       escape(processes.front().command));
}

}  // namespace

void NodeTrouble::add_stuck_job(const Outcome& outcome) {
    kinds.insert(DrainKind::stuck);
    if (std::ranges::count(stuck_jobs, outcome.job, &Outcome::job) == 0) stuck_jobs.push_back(outcome);
    obstacle = fmt::format("job {} is stuck", stuck_jobs.front().job);
}

NodeTrouble find_reasons_to_drain(Node& node) {
    NodeTrouble trouble;
    // This runs at the end of every job, and a listing reads the record of each job on the node.
    const bool has_stuck_job = std::ranges::count(unfinished_outcomes(node), Result::stuck, &Outcome::result) > 0;
    for (const auto& job : has_stuck_job ? node.list_jobs() : std::vector<Job>{}) {
        const auto progress = is_stuck(node, job) ? current_progress(node, job) : std::nullopt;
        if (progress) trouble.add_stuck_job(progress->outcome);
    }
    for (const auto& process : node.state().load_all(kFaultyProcessesFile)) {
        if (!process.kind || !is_still_there(process)) continue;
        trouble.kinds.insert(*process.kind);
        if (process.kind != DrainKind::stuck) continue;
        Outcome outcome{.job = process.job};
        outcome.stuck_tasks = examine_tasks({&process.pid, 1});
        trouble.add_stuck_job(outcome);
    }
    if (!node.settings().drain.contains(DrainKind::device_holder)) return trouble;
    for (const auto& [job, list] : stored_leftovers(node.state())) {
        if (list.counts.device_holders > 0 && still_there(list).counts.device_holders > 0)
            trouble.kinds.insert(DrainKind::device_holder);
    }
    return trouble;
}

NodeTrouble find_all_trouble(Node& node) {
    NodeTrouble trouble = find_reasons_to_drain(node);
    for (const auto& job : node.list_jobs()) {
        if (trouble.obstacle.empty()) trouble.obstacle = obstacle_in_job(node, job);
    }
    if (trouble.obstacle.empty()) trouble.obstacle = obstacle_among_processes(node);
    return trouble;
}

}  // namespace cgreap
