// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/checks/faults.h"
#include "common/job/phrases.h"
#include "common/job/survey.h"

namespace cgreap {
namespace {

std::optional<Finding> examine_completing_job(Node& node, const Job& job, const std::vector<Pid>& dying) {
    const auto uid = node.user_of(job);
    const auto at_controller = uid ? node.job_at_controller(job, *uid) : std::nullopt;
    if (!at_controller || !is_overdue_completing(*at_controller, node.config().slurm, wall_clock()))
        return std::nullopt;
    const auto tasks = examine_tasks(dying);
    if (tasks.empty()) return std::nullopt;

    const StuckTask& task = tasks.front();
    const std::string text =
        fmt::format("job {} is stuck on {}, and Slurm keeps it COMPLETING", job.name, cause_in_words(task));
    return Finding{FindingKind::stuck, Severity::critical, text,      "see cgreap why " + job.name,
                   job.name,           task.pid,           task.cause};
}

// The end of the line of children that begins at the script, taking the latest child each time.
std::optional<Process> last_descendant(Pid ancestor, const ProcessTable& processes) {
    constexpr int kMostGenerations = 64;
    std::optional<Process> last;
    for (int generation = 0; generation < kMostGenerations; ++generation) {
        std::optional<Process> child;
        for (const auto& [pid, process] : processes) {
            if (process.has_memory && process.parent == (last ? last->pid : ancestor)) child = process;
        }
        if (!child) break;
        last = std::move(child);
    }
    return last;
}

bool is_started_by_slurm(const Process& process, const ProcessTable& processes) {
    const auto parent = processes.find(process.parent);
    if (process.uid != kRoot || parent == processes.end() || parent->second.uid != kRoot) return false;
    return parent->second.command == "slurmd" || parent->second.command == "slurmstepd";
}

std::optional<Finding> examine_script(const Process& script, Duration age, const SlurmConf& conf,
                                      const ProcessTable& processes) {
    const std::string context = read_environment_value(script.pid, "SLURM_SCRIPT_CONTEXT");
    if (context != "prolog_slurmd" && context != "epilog_slurmd") return std::nullopt;
    const std::string_view kind = split_once(context, '_').first;
    const auto timeout = kind == "prolog" ? conf.prolog_timeout() : conf.epilog_timeout();
    const bool is_within_timeout = timeout && age <= *timeout;

    Finding finding{FindingKind::overdue_script, is_within_timeout ? Severity::note : Severity::warning};
    finding.job = escape(read_environment_value(script.pid, "SLURM_JOB_ID"));
    finding.pid = script.pid;
    finding.text = fmt::format("the {} of job {}, process {} ({}), has run for {}", kind, finding.job, script.pid,
                               escape(script.command), format_duration(std::chrono::floor<std::chrono::seconds>(age)));
    if (const auto child = last_descendant(script.pid, processes))
        finding.text += fmt::format(", and waits for process {} ({})", child->pid, escape(child->command));
    finding.advice = is_within_timeout ? fmt::format("Slurm ends it after {}", format_duration(*timeout))
                                       : "the job waits for it; see what holds it up, and set PrologEpilogTimeout";
    return finding;
}

}  // namespace

bool is_overdue_completing(const UsersJob& job, const SlurmConf& conf, Time now) {
    return job.state == "COMPLETING" && job.ended && now - *job.ended > conf.kill_wait() + conf.unkillable_timeout();
}

std::vector<Finding> find_jobs_that_cannot_complete(Node& node) {
    std::vector<Pid> tasks;
    const auto jobs = survey_jobs(node, AskController::never).jobs;
    for (const auto& [job, verdict] : jobs) {
        if (verdict == Verdict::live) append(tasks, node.open_tree(job)->processes());
    }
    std::ranges::sort(tasks);
    const std::vector<Pid> dying = node.outliving_sigkill(tasks);
    std::vector<Finding> findings;
    for (const auto& [job, verdict] : dying.empty() ? std::vector<JudgedJob>{} : jobs) {
        std::vector<Pid> own;
        std::ranges::set_intersection(dying, node.open_tree(job)->processes(), std::back_inserter(own));
        if (!own.empty()) append(findings, examine_completing_job(node, job, own));
    }
    return findings;
}

std::vector<Finding> find_overdue_scripts(Node& node) {
    const SlurmConf& conf = node.config().slurm;
    const ProcessTable& processes = node.processes();
    const Duration uptime = Timestamp::now().uptime;
    std::vector<Finding> findings;
    for (const auto& [pid, process] : processes) {
        if (!is_started_by_slurm(process, processes)) continue;
        const Duration age = uptime - read_start_time(pid).value_or(uptime);
        if (age <= conf.unkillable_timeout()) continue;
        append(findings, examine_script(process, age, conf, processes));
    }
    return findings;
}

}  // namespace cgreap
