// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/reap/node_trouble.h"

#include "common/base/text.h"
#include "common/leftovers/shared_memory.h"
#include "common/proc/process.h"
#include "common/reap/progress.h"
#include "common/state/drain_store.h"

namespace cgreap {

namespace {

void add_process(NodeTrouble& trouble, DrainKind kind, Pid pid) {
    const auto process = read_process(pid);
    if (process && (process->state != 'Z' || is_dying(pid))) trouble.kinds.insert(kind);
}

std::string obstacle_in_job(Node& node, const Job& job) {
    const auto progress = current_progress(node, job);
    if (progress && (progress->overdue_since || progress->result == Result::failed))
        return fmt::format("the cleanup of job {} cannot go on", job.name);
    if (job.dirs.empty() || node.verdict(job) == Verdict::live) return "";
    const bool has_tasks = node.open_tree(job)->occupancy() == Occupancy::populated;
    return has_tasks ? fmt::format("job {} has left processes in its cgroup", job.name) : "";
}

// Slurm also gives up on a step of a job that goes on, and on tasks that it tracks without cgroups.
std::string obstacle_among_processes(Node& node) {
    auto dying = user_space_pids();
    const auto drop_the_rest = [&] { std::erase_if(dying, [](Pid pid) { return !is_dying(pid); }); };
    drop_the_rest();
    if (dying.empty()) return "";
    // On a busy node some process is always in the middle of an ordinary exit.
    node.sleep(500ms);
    drop_the_rest();
    const auto processes = node.describe(dying);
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
    for (const auto& job : node.list_jobs()) {
        const auto progress = is_stuck(node, job) ? current_progress(node, job) : std::nullopt;
        if (progress) trouble.add_stuck_job(*progress);
    }
    for (const auto& [name, pid] : DrainStore(node.state()).faulty_processes()) {
        if (const auto kind = from_name<DrainKind>(name)) add_process(trouble, *kind, pid);
    }
    if (!node.settings().drain.contains(DrainKind::device_holder)) return trouble;
    for (const auto& job : node.leftovers().jobs()) {
        const LeftoverList list = node.leftovers().of_job(job);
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
