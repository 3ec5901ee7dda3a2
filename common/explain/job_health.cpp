// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/explain/job_health.h"

#include "common/base/format.h"
#include "common/base/text.h"
#include "common/explain/phrases.h"
#include "common/reap/reclaim_plan.h"

namespace cgreap {
namespace {

// What a worker may take beyond its own deadlines, on a loaded node.
constexpr Duration kSlack = 1min;

bool is_overdue(const JobFacts& facts, const Settings& settings) {
    const Reason reason = facts.progress ? facts.progress->reason : Reason::none;
    const Duration usual = reason == Reason::shared_cache ? settings.share_grace
                           : reason == Reason::writeback  ? settings.share_grace + kLongestDirtyWait
                                                          : settings.timeout;
    return facts.since_epilog > usual + kSlack;
}

}  // namespace

std::optional<Finding> judge_job_health(const JobFacts& facts, const Settings& settings) {
    const auto finding = [&](const char* kind, Severity severity, std::string_view state, std::string advice) {
        return Finding{kind, severity, facts.job, {}, fmt::format("job {} {}", facts.job, state), std::move(advice)};
    };
    const std::string see_why = fmt::format("see cgreap why {}", facts.job);
    if (facts.verdict == Verdict::live) {
        if (!facts.lacks_record) return std::nullopt;
        return finding("unrecorded", Severity::warning, "runs without a record, though the plugin is configured",
                       "unless the job began before the plugin was added, run cgreap doctor");
    }
    if (facts.progress && facts.progress->result == Result::stuck && facts.populated) {
        return finding("stuck", Severity::critical, "is " + standing_of(*facts.progress), see_why);
    }
    if (facts.progress && (facts.progress->result == Result::kept || facts.progress->result == Result::failed)) {
        return finding("leak", Severity::warning, "is over, and its cleanup " + cleanup_phrase(*facts.progress),
                       see_why);
    }
    if (facts.since_epilog) {
        if (!is_overdue(facts, settings)) return std::nullopt;
        const std::string age = format_duration(*facts.since_epilog);
        if (facts.verdict == Verdict::ending) {
            return finding("stuck", Severity::critical,
                           fmt::format("ended {} ago, and its slurmstepd has not exited", age), see_why);
        }
        return finding("leak", Severity::warning, fmt::format("ended {} ago, and still has its cgroup", age), see_why);
    }
    // An allocation between two steps looks just like that.
    if (facts.only_held && !facts.populated) return std::nullopt;
    return finding("leak", Severity::warning,
                   facts.populated ? "has processes and no slurmstepd" : "has a cgroup and no slurmstepd",
                   "run cgreap sweep, which asks the controller whether it is over");
}

}  // namespace cgreap
