// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/checks/faults.h"
#include "common/job/phrases.h"

namespace cgreap {
namespace {

// What a worker may take beyond its own deadlines, on a loaded node.
constexpr Duration kSlack = 1min;

bool is_overdue(const JobFacts& facts, const Settings& settings) {
    if (facts.outcome && facts.outcome->keeps_cache()) return false;
    if (facts.wait_is_overdue) return true;
    // The follower notes each wait that is overdue. Without one, nobody is at work on the job.
    if (facts.outcome && facts.has_follower) return false;
    return facts.since_epilog > settings.timeout + settings.reclaim_wait + kSlack;
}

}  // namespace

std::optional<Finding> judge_job_health(const JobFacts& facts, const Settings& settings) {
    const auto finding = [&](FindingKind kind, Severity severity, std::string_view state, std::string advice) {
        return Finding{kind, severity, fmt::format("job {} {}", facts.job, state), std::move(advice), facts.job};
    };
    const std::string see_why = fmt::format("see cgreap why {}", facts.job);
    if (facts.stuck && facts.outcome) {
        Finding stuck = finding(FindingKind::stuck, Severity::critical, "is " + standing_of(*facts.outcome), see_why);
        const auto& tasks = facts.outcome->stuck_tasks;
        stuck.cause = tasks.empty() ? StuckCause::unknown : tasks.front().cause;
        return stuck;
    }
    if (facts.verdict == Verdict::live && !facts.outcome) {
        if (!facts.lacks_record) return std::nullopt;
        return finding(FindingKind::unrecorded, Severity::warning,
                       "runs without a record, though the plugin is configured",
                       "unless the job began before the plugin was added, run cgreap doctor");
    }
    if (facts.outcome && (facts.outcome->result == Result::kept || facts.outcome->result == Result::failed))
        return finding(FindingKind::leak, Severity::warning, "is over, and " + cleanup_phrase(*facts.outcome), see_why);
    if (facts.since_epilog) {
        if (!is_overdue(facts, settings)) return std::nullopt;
        const std::string age = format_duration(*facts.since_epilog);
        const std::string state = facts.outcome ? cleanup_phrase(*facts.outcome) : "still has its cgroup";
        return finding(FindingKind::leak, Severity::warning, fmt::format("ended {} ago, and {}", age, state), see_why);
    }
    // An allocation between two steps also has an empty, held directory and no slurmstepd.
    if (facts.only_held && !facts.populated) return std::nullopt;
    return finding(FindingKind::leak, Severity::warning,
                   facts.populated ? "has processes and no slurmstepd" : "has a cgroup and no slurmstepd",
                   "run cgreap sweep, which asks the controller whether it is over");
}

}  // namespace cgreap
