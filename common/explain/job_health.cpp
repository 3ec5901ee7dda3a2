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

bool is_overdue(const JobSigns& signs, const Settings& settings) {
    const Reason reason = signs.progress ? signs.progress->reason : Reason::none;
    const Duration usual = reason == Reason::shared_cache ? settings.share_grace
                           : reason == Reason::writeback  ? settings.share_grace + kLongestDirtyWait
                                                          : settings.timeout;
    return signs.since_epilog > usual + kSlack;
}

}  // namespace

std::optional<Finding> judge_job_health(const JobSigns& signs, const Settings& settings) {
    const auto finding = [&](const char* kind, Severity severity, std::string_view state, std::string advice) {
        return Finding{kind, severity, signs.job, {}, fmt::format("job {} {}", signs.job, state), std::move(advice)};
    };
    const std::string see_why = fmt::format("see cgreap why {}", signs.job);
    if (signs.verdict == Verdict::live) {
        if (!signs.lacks_record) return std::nullopt;
        return finding("unrecorded", Severity::warning, "runs without a record, though the plugin is configured",
                       "unless the job began before the plugin was added, run cgreap doctor");
    }
    if (signs.progress && signs.progress->result == Result::stuck && signs.populated) {
        return finding("stuck", Severity::critical, "is " + standing_of(*signs.progress), see_why);
    }
    if (signs.progress && (signs.progress->result == Result::kept || signs.progress->result == Result::failed)) {
        return finding("leak", Severity::warning, "is over, and its cleanup " + cleanup_phrase(*signs.progress),
                       see_why);
    }
    if (signs.since_epilog) {
        if (!is_overdue(signs, settings)) return std::nullopt;
        const std::string age = format_duration(*signs.since_epilog);
        if (signs.verdict == Verdict::ending) {
            return finding("stuck", Severity::critical,
                           fmt::format("ended {} ago, and its slurmstepd has not exited", age), see_why);
        }
        return finding("leak", Severity::warning, fmt::format("ended {} ago, and still has its cgroup", age), see_why);
    }
    // An allocation between two steps looks just like that.
    if (signs.only_held && !signs.populated) return std::nullopt;
    return finding("leak", Severity::warning,
                   signs.populated ? "has processes and no slurmstepd" : "has a cgroup and no slurmstepd",
                   "run cgreap sweep, which asks the controller whether it is over");
}

}  // namespace cgreap
