// SPDX-License-Identifier: GPL-2.0-or-later
#include <array>

#include "common/job/phrases.h"
#include "common/sys/name_service.h"
#include "common/sys/time_text.h"
#include "epilog/render/reports.h"

namespace cgreap {
namespace {

// If no task is stuck any more, the stacks that were stored earlier are shown.
const std::vector<StuckTask>& stuck_tasks_of(const JobReport& report) {
    return report.stuck_now.empty() ? report.outcome.stuck_tasks : report.stuck_now;
}

std::string user_in(const Outcome& outcome) {
    return outcome.user.empty() && outcome.uid ? user_name(*outcome.uid) : outcome.user;
}

std::string standing_in(const JobReport& report) {
    const Outcome& outcome = report.outcome;
    if (report.verdict == Verdict::live)
        return report.stuck_now.empty() ? "is live" : "cannot end: Slurm still has it, and a process of it is stuck";
    if (!report.reaping_began) {
        if (report.verdict == Verdict::unknown) return "has no slurmstepd, and the controller cannot say if it is over";
        return report.verdict == Verdict::ending ? "is ending" : "is over, and has not been reaped";
    }
    const std::string when = format_time(outcome.updated.wall);
    if (outcome.result == Result::removed)
        return fmt::format("was reaped at {}: {} removed", when, counted(outcome.dirs, "cgroup"));
    if (outcome.result == Result::clean) return fmt::format("had no cgroup left when it ended at {}", when);
    return fmt::format("ended at {}, and {}", format_time(outcome.began.wall), cleanup_phrase(outcome));
}

std::string advice_for(const JobReport& report) {
    const Outcome& outcome = report.outcome;
    if (!report.stuck_now.empty()) return advice_for(report.stuck_now.front());
    if (report.verdict == Verdict::live) return "";
    if (!report.reaping_began) return "run cgreap sweep";
    switch (outcome.result) {
        case Result::stuck: return "no task is left now; cgreap sweep finishes the job";
        case Result::kept: return fmt::format("run cgreap sweep -j {} -o Kill=yes", outcome.job);
        case Result::failed: return "fix that, and run cgreap sweep";
        default: break;
    }
    const bool waits_for_storage = outcome.reason == Reason::writeback || outcome.reason == Reason::reclaim;
    if (outcome.is_waiting() && report.is_overdue)
        return waits_for_storage ? "fix the storage that the job wrote to" : "cgreap goes on trying";
    if (!report.leftover_advice.empty()) return report.leftover_advice;
    if (outcome.oom == Oom::node)
        return "the job was not at its own limit; cgreap why shows what has the node's memory";
    if (outcome.keeps_cache())
        return fmt::format("nothing is needed; to free the cache now, run cgreap sweep -j {} -o Reclaim=always",
                           outcome.job);
    return outcome.is_waiting() ? "nothing is needed, since cgreap finishes the job by itself" : "";
}

std::string labelled(std::string_view label, std::string_view text) { return fmt::format("  {:<11}{}\n", label, text); }

std::string steps_text(const Outcome& outcome, bool with_paths) {
    if (outcome.steps.empty()) return labelled("steps", "none recorded");
    std::vector<std::string> ids;
    std::string text;
    for (const auto& step : outcome.steps) {
        ids.push_back(escape(step.id));
        text += labelled("step", ids.back());
        for (const auto& [controllers, path] : step.cgroups)
            text += labelled("", escape(controllers.empty() ? path : fmt::format("{}:{}", controllers, path)));
    }
    if (!with_paths) text = labelled("steps", join(ids, ", "));
    if (outcome.step_count > outcome.steps.size())
        text += labelled("", fmt::format("and {} more steps", outcome.step_count - outcome.steps.size()));
    return text;
}

std::string victims_text(const Outcome& outcome) {
    auto victims = transformed(outcome.victims, [](const Process& victim) {
        return fmt::format("{} ({})", victim.pid, escape(victim.command));
    });
    if (outcome.killed > victims.size()) victims.push_back(fmt::format("{} more", outcome.killed - victims.size()));
    return victims.empty() ? "" : labelled(outcome.survivors ? "signalled" : "killed", join(victims, ", "));
}

// The figures add up to the job's shared memory.
std::string holders_text(const JobReport& report) {
    const LeftoverCounts& counts = report.leftovers.counts;
    std::string text;
    std::uint64_t named = 0;
    Bytes named_bytes;
    for (const auto& item : report.leftovers.items) {
        if (item.pid || named == kMostDetails) continue;
        ++named;
        named_bytes += item.size;
        text += labelled("", fmt::format("{} is in {}", item.size, excerpt(item.name, 200)));
    }
    if (counts.files > named)
        text += labelled(
            "", fmt::format("{} is in {}", counts.bytes - named_bytes, counted(counts.files - named, "smaller file")));
    const Bytes unnamed = report.outcome.shared - counts.bytes;
    if (unnamed > kNegligible)
        text += labelled("", fmt::format("{} is in no file that could be named, or is free by now; cgreap status names "
                                         "any process that holds it",
                                         unnamed));
    return text;
}

std::string memory_text(const JobReport& report) {
    const Outcome& outcome = report.outcome;
    std::string line = report.reaping_began
                           ? fmt::format("{} was reclaimed, and {} is still in use", outcome.reclaimed, outcome.left)
                           : fmt::format("{} is in use", outcome.left);
    if (outcome.shared > Bytes{}) line += fmt::format("; {} of that is shared memory", outcome.shared);
    if (outcome.is_finished() && outcome.reason != Reason::none)
        line += fmt::format("; {}", why_unreclaimed(outcome.reason));
    return labelled("memory", line) + holders_text(report);
}

std::string strays_text(const LeftoverList& leftovers) {
    std::vector<std::string> strays;
    for (const auto& item : leftovers.items) {
        const char* const note = item.kind == LeftoverKind::device_holder ? " on its GPU" : "";
        if (item.pid) strays.push_back(fmt::format("{} ({}){}", *item.pid, escape(item.name), note));
    }
    if (leftovers.counts.strays > strays.size())
        strays.push_back(fmt::format("{} more", leftovers.counts.strays - strays.size()));
    return strays.empty() ? "" : labelled("strays", join(strays, ", ") + ", alive outside the job's cgroup");
}

std::string oom_text(const Outcome& outcome) {
    constexpr std::array kVerdicts{"unknown: no counter was left to read", "none",
                                   "killed by the node-wide OOM killer, not for its own limit",
                                   "killed at the job's memory limit"};
    std::string line = kVerdicts.at(static_cast<std::size_t>(outcome.oom));
    if (!outcome.oom_step.empty()) line += fmt::format(", in step {}", escape(outcome.oom_step));
    if (outcome.peak) line += fmt::format("; peak {} including cache", *outcome.peak);
    if (outcome.limit) line += fmt::format("; limit {}", *outcome.limit);
    if (outcome.memory_holders.empty()) return labelled("OOM", line);
    return labelled("OOM", line) + labelled("", "at its end the node had " + holders_in_words(outcome.memory_holders));
}

std::string headline_of(const JobReport& report) {
    const Outcome& outcome = report.outcome;
    const std::string user = user_in(outcome);
    return fmt::format("Job {}{}{} {}.", outcome.job, outcome.array.empty() ? "" : " (" + escape(outcome.array) + ")",
                       user.empty() ? "" : " of " + escape(user), standing_in(report));
}

std::string stuck_task_in_words(const StuckTask& task) {
    std::string line =
        fmt::format("{} ({}), state {}, held by {}", task.pid, escape(task.command), task.state, cause_in_words(task));
    if (!task.mount.empty()) line += fmt::format(" at {}", escape(task.mount));
    if (task.cause_taken_from) line += fmt::format(", as the stack of task {} shows", *task.cause_taken_from);
    return line;
}

std::string earlier_runs_text(std::span<const Outcome> runs) {
    std::string text;
    for (const auto& run : runs.last(std::min(runs.size(), kMostDetails))) {
        text += fmt::format("An earlier run ended here at {}.\n", format_time(run.began.wall));
        text += victims_text(run) + oom_text(run);
        for (const auto& task : run.stuck_tasks) text += stuck_task_text(task);
    }
    return text;
}

}  // namespace

std::string removed_text(std::span<const RemovedThing> things, bool names_jobs) {
    std::string text;
    std::uint64_t unnamed = 0;
    for (const auto& thing : things) {
        const std::string name = excerpt(thing.name, 200);
        std::string when = format_time(thing.removed);
        if (names_jobs && !thing.job.empty()) when += fmt::format(", after job {}", thing.job);
        text += thing.pid ? labelled("killed", fmt::format("{} ({}), a stray outside the job's cgroup, at {}",
                                                           *thing.pid, name, when))
                          : labelled("removed", fmt::format("{} ({} in {}, owner {}) at {}", name, thing.size,
                                                            counted(thing.files, "file"), thing.owner, when));
        if (!names_jobs && thing.job.empty()) text += labelled("", "another job of its user may have made that");
        unnamed += thing.unnamed;
    }
    return unnamed == 0 ? text : text + labelled("", fmt::format("and {} more, none of them larger", unnamed));
}

Finding brief_of(const JobReport& report) {
    const Outcome& outcome = report.outcome;
    const bool is_routine =
        outcome.result == Result::waiting && report.reaping_began && !report.is_overdue && report.stuck_now.empty();
    Finding brief{FindingKind::leak, is_routine ? Severity::ok : Severity::warning, headline_of(report),
                  advice_for(report), outcome.job};
    if (!report.stuck_now.empty())
        brief.text += fmt::format("\n  stuck: {}", stuck_task_in_words(report.stuck_now.front()));
    return brief;
}

std::string stuck_task_text(const StuckTask& task) {
    std::string text = labelled("stuck", stuck_task_in_words(task));
    if (!task.wchan.empty()) text += labelled("", "waits in " + escape(task.wchan));
    for (const auto& frame : task.stack) text += labelled("", "  " + escape(frame));
    return text;
}

std::string report_text(const JobReport& report, bool verbose) {
    const Outcome& outcome = report.outcome;
    std::string text = headline_of(report) + "\n";
    const std::string advice = advice_for(report);
    if (!advice.empty()) text += labelled("next", advice);
    text += steps_text(outcome, verbose) + victims_text(outcome) + strays_text(report.leftovers) + memory_text(report) +
            oom_text(outcome) + removed_text(report.removed, false);
    if (report.stuck_now.empty() && !outcome.stuck_tasks.empty()) text += labelled("earlier", "these were stuck:");
    for (const auto& task : stuck_tasks_of(report)) text += stuck_task_text(task);
    return text + earlier_runs_text(report.earlier_runs);
}

Json json_of(const JobReport& report) {
    const Outcome& outcome = report.outcome;
    Json json = json_of(outcome);
    if (!report.reaping_began) json["result"] = nullptr;
    json["user"] = json_of(user_in(outcome));
    json["verdict"] = report.verdict ? Json(to_string(*report.verdict)) : Json();
    json["limit_bytes"] = json_of(outcome.limit);
    json["oom_step"] = json_of(outcome.oom_step);
    json["memory_holders"] = json_of(outcome.memory_holders);
    json["advice"] = json_of(advice_for(report));
    for (const char* list : {"steps", "victims", "shmem_holders", "strays", "stuck_tasks", "removed", "earlier_runs"})
        json[list] = Json::array();
    for (const auto& step : outcome.steps) {
        Json cgroups = Json::array();
        for (const auto& [controllers, path] : step.cgroups)
            cgroups.push_back({{"controllers", controllers}, {"path", path}});
        json["steps"].push_back({{"step", step.id}, {"cgroups", cgroups}});
    }
    for (const auto& victim : outcome.victims)
        json["victims"].push_back({{"pid", raw(victim.pid)}, {"command", victim.command}});
    for (const auto& item : report.leftovers.items) {
        if (item.pid) {
            json["strays"].push_back({{"pid", raw(*item.pid)}, {"command", item.name}});
        } else {
            json["shmem_holders"].push_back({{"name", item.name}, {"bytes", item.size.count}});
        }
    }
    for (const auto& run : report.earlier_runs) json["earlier_runs"].push_back(json_of(run));
    for (const auto& thing : report.removed) json["removed"].push_back(json_of(thing));
    for (const auto& task : stuck_tasks_of(report)) json["stuck_tasks"].push_back(json_of(task));
    return json;
}

Json json_of(const RemovedThing& thing) {
    return {{"kind", to_string(thing.kind)}, {"name", thing.name},
            {"job", json_of(thing.job)},     {"pid", thing.pid ? Json(raw(*thing.pid)) : Json()},
            {"owner", raw(thing.owner)},     {"bytes", thing.size.count},
            {"files", thing.files},          {"time", format_time(thing.removed)},
            {"more", thing.unnamed}};
}

}  // namespace cgreap
