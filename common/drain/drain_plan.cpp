// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/drain/drain_plan.h"

#include <array>

#include "common/job/log_lines.h"

namespace cgreap {

namespace {

constexpr std::array kDrainReasons{"cgreap: stuck job", "cgreap: escaped process", "cgreap: device holder",
                                   "cgreap: short of memory"};

// "cgreap: job=7 cause=nfs mount=/home", with no word added.
bool is_own_comment(std::string_view comment) {
    if (!comment.starts_with("cgreap: job=")) return false;
    return std::ranges::all_of(split(split_once(comment, ' ').second), [](std::string_view field) {
        return contains(field, "=") &&
               list_has("job,cause,mount,module,device,more_jobs", split_once(field, '=').first);
    });
}

std::string comment_for(const NodeTrouble& trouble) {
    constexpr std::size_t kLongestMount = 60;
    if (trouble.stuck_jobs.empty()) return "";
    const Outcome& first = trouble.stuck_jobs.front();
    StuckTask task = first.stuck_tasks.empty() ? StuckTask{} : first.stuck_tasks.front();
    task.mount.resize(std::min(task.mount.size(), kLongestMount));
    std::string comment = fmt::format("cgreap: job={} {}", first.job, cause_fields(task));
    if (trouble.stuck_jobs.size() > 1) comment += fmt::format(" more_jobs={}", trouble.stuck_jobs.size() - 1);
    return comment;
}

}  // namespace

std::string_view drain_reason_for(DrainKind kind) { return kDrainReasons.at(static_cast<std::size_t>(kind)); }

std::optional<DrainKind> kind_in_drain_reason(std::string_view reason) {
    for (const DrainKind kind : values_of<DrainKind>()) {
        if (without_controllers_notes(reason) == drain_reason_for(kind)) return kind;
    }
    return std::nullopt;
}

std::string reason_to_stay_drained(const DrainFacts& facts) {
    const std::string cause = facts.earlier_drain
                                  ? "could not see whether this node was drained before"
                                  : fmt::format("has resumed this node {} times in a day", kMostResumesInADay);
    return fmt::format("{}; cgreap {}, and leaves it drained", facts.node.reason, cause);
}

std::optional<EarlierDrain> drain_to_note(const std::optional<NodeState>& node,
                                          const std::optional<EarlierDrain>& noted, Time now) {
    if (!node) return EarlierDrain{noted.value_or(EarlierDrain{}).reason, now};
    // The controller takes this reason back by itself.
    if (node->is_in_service() || node->reason == "Not responding" || kind_in_drain_reason(node->reason))
        return std::nullopt;
    if (!is_kill_task_failed(node->reason)) return EarlierDrain{node->reason, now};
    // Another step has been given up on before this one, and what was noted then still holds.
    return noted ? std::optional(EarlierDrain{noted->reason, now}) : std::nullopt;
}

std::optional<DrainKind> kind_to_drain_for(const NodeTrouble& trouble, const Settings& settings) {
    for (const DrainKind kind : trouble.kinds) {
        if (settings.drain.contains(kind)) return kind;
    }
    return std::nullopt;
}

DrainAction plan_drain(const DrainFacts& facts, const Settings& settings) {
    const auto wanted = kind_to_drain_for(facts.trouble, settings);
    if (facts.node.is_in_service()) return wanted ? DrainAction::drain : DrainAction::none;

    if (facts.earlier_drain && is_kill_task_failed(facts.node.reason)) {
        if (!facts.earlier_drain->reason.empty()) return DrainAction::restore;
        if (settings.resume) return DrainAction::stay_drained;
    }
    const auto own = kind_in_drain_reason(facts.node.reason);
    const bool is_slurms = settings.resume && is_kill_task_failed(facts.node.reason);
    if (!own && !is_slurms) return facts.slurms_drain_is_due ? DrainAction::wait : DrainAction::none;
    if (!facts.node.is_only_drained()) return DrainAction::wait;

    if (own) {
        // A StateDir that is full shows no stuck job, but the job's tasks are still an obstacle.
        const bool may_be_stuck = own == DrainKind::stuck && !facts.trouble.obstacle.empty();
        if (may_be_stuck || facts.trouble.kinds.contains(*own)) return DrainAction::wait;
        return wanted ? DrainAction::drain : DrainAction::resume;
    }
    if (wanted || !facts.trouble.obstacle.empty()) return DrainAction::wait;
    return facts.resumes_in_last_day < kMostResumesInADay ? DrainAction::resume_slurms : DrainAction::stay_drained;
}

std::optional<std::string> plan_comment(std::string_view present, const NodeTrouble& trouble) {
    std::string wanted = comment_for(trouble);
    if (wanted == present || (!present.empty() && !is_own_comment(present))) return std::nullopt;
    return wanted;
}

}  // namespace cgreap
