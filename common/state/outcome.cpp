// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/state/outcome.h"

namespace cgreap {
namespace {

std::string encode_victim(const Process& process) {
    return Entry("victim").put("pid", process.pid).put("uid", process.uid).put("command", process.command).encode();
}

Process decode_victim(const Entry& entry) {
    Process process;
    entry.get("pid", process.pid).get("uid", process.uid).get("command", process.command);
    return process;
}

}  // namespace

void Totals::add(const Outcome& outcome) {
    add(Totals{.jobs_reaped = outcome.is_finished() ? 1U : 0U,
               .processes_killed = outcome.killed,
               .reclaimed = outcome.reclaimed,
               .left = outcome.left,
               .ooms_at_job_limit = outcome.oom == Oom::job_limit ? 1U : 0U,
               .ooms_by_node = outcome.oom == Oom::node ? 1U : 0U});
}

void Totals::add(const Totals& other) {
    jobs_reaped += other.jobs_reaped;
    processes_killed += other.processes_killed;
    reclaimed += other.reclaimed;
    left += other.left;
    ooms_at_job_limit += other.ooms_at_job_limit;
    ooms_by_node += other.ooms_by_node;
}

std::string encode(const StuckTask& task) {
    return Entry("stuck_task")
        .put("pid", task.pid)
        .put("command", task.command)
        .put("state", task.state)
        .put("wchan", task.wait_channel)
        .put("stack", join(task.stack, ","))
        .put("cause", task.cause)
        .put("mount", task.mount)
        .put("module", task.module)
        .put("device", task.device)
        .put("cause_taken_from", task.cause_taken_from)
        .put("makes_progress", task.makes_progress ? "1" : "")
        .encode();
}

StuckTask decode_stuck_task(const Entry& entry) {
    StuckTask task;
    std::string stack;
    entry.get("pid", task.pid)
        .get("command", task.command)
        .get("state", task.state)
        .get("wchan", task.wait_channel)
        .get("stack", stack)
        .get("cause", task.cause)
        .get("mount", task.mount)
        .get("module", task.module)
        .get("device", task.device)
        .get("cause_taken_from", task.cause_taken_from)
        .get("makes_progress", task.makes_progress);
    for (const auto frame : split(stack, ",")) task.stack.emplace_back(frame);
    return task;
}

std::string encode(const Outcome& outcome) {
    std::string text = to_entry("outcome", outcome).encode();
    for (const auto& step : outcome.steps) text += encode(step);
    for (const auto& victim : outcome.victims) text += encode_victim(victim);
    for (const auto& task : outcome.stuck_tasks) text += encode(task);
    if (outcome.leftovers) text += to_entry("leftovers", *outcome.leftovers).encode();
    return text;
}

std::vector<Outcome> decode_outcomes(std::string_view text) {
    std::vector<Outcome> outcomes;
    for (const auto& entry : Entry::decode(text)) {
        if (entry.kind() == "outcome") outcomes.push_back(from_entry<Outcome>(entry));
        if (outcomes.empty()) continue;
        if (entry.kind() == "step") outcomes.back().steps.push_back(decode_step(entry));
        if (entry.kind() == "leftovers") outcomes.back().leftovers = from_entry<LeftoverCounts>(entry);
        if (entry.kind() == "victim") outcomes.back().victims.push_back(decode_victim(entry));
        if (entry.kind() == "stuck_task") outcomes.back().stuck_tasks.push_back(decode_stuck_task(entry));
    }
    return outcomes;
}

}  // namespace cgreap
