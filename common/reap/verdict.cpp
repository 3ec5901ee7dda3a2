// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/reap/verdict.h"

namespace cgreap {

bool has_restarted(const Evidence& evidence, Time found_dead) {
    return evidence.latest_start && *evidence.latest_start > found_dead;
}

Verdict judge(const Evidence& evidence) {
    const bool epilog_seen = evidence.epilog && !has_restarted(evidence, *evidence.epilog);
    if (evidence.stepd == Presence::present) return epilog_seen ? Verdict::ending : Verdict::live;
    if (evidence.stepd == Presence::unknown) return Verdict::unknown;
    if (epilog_seen) return Verdict::dead;
    if (!evidence.controller) return Verdict::unknown;
    if (evidence.controller->has_job_here) return Verdict::live;
    return has_restarted(evidence, evidence.controller->asked) ? Verdict::unknown : Verdict::dead;
}

}  // namespace cgreap
