// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/node/verdict.h"

namespace cgreap {
namespace {

// A requeue reuses the job id, so news of a job's end is void once anything of the job has started after it.
bool has_started_since(const Evidence& evidence, const EndedMark& end) {
    if (evidence.run_started > end.at) return true;
    return std::ranges::any_of(evidence.stepds.sockets, [&](Time made) {
        // The first builds of 0.1.0 stored neither the sockets nor the uptime.
        return end.at.is_estimate ? made > end.at.wall : !end.sockets.contains(made);
    });
}

}  // namespace

Verdict judge(const Evidence& evidence) {
    const bool epilog_seen = evidence.mark && evidence.mark_is_trusted && !has_started_since(evidence, *evidence.mark);
    const Presence stepd = evidence.stepds.presence();
    if (stepd == Presence::present) return epilog_seen ? Verdict::ending : Verdict::live;
    if (stepd == Presence::unknown) return Verdict::unknown;
    if (epilog_seen) return Verdict::dead;
    if (!evidence.controller) return Verdict::unknown;
    if (evidence.controller->has_job_here) return Verdict::live;
    return has_started_since(evidence, evidence.controller->asked) ? Verdict::unknown : Verdict::dead;
}

bool is_requeued(const Evidence& evidence, Timestamp cleanup_began) {
    if (evidence.run_started > cleanup_began) return true;
    // With a mark, a slurmstepd that is still there or a job that is still COMPLETING may be the ended run's.
    if (evidence.mark) return has_started_since(evidence, *evidence.mark);
    return judge(evidence) == Verdict::live;
}

}  // namespace cgreap
