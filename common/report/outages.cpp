// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/report/outages.h"

#include <algorithm>
#include <tuple>

namespace cgreap {
namespace {

constexpr std::string_view kStuckJobReason = "cgreap: stuck job";
constexpr std::string_view kSlurmsDrainReason = "Kill task failed";

// Slurm and cgreap add notes to a reason, which would split its row.
std::string_view plain_drain_reason(std::string_view reason) {
    // The first release had one reason, and did not log it.
    if (reason.empty()) return kStuckJobReason;
    if (reason.starts_with(kSlurmsDrainReason)) return kSlurmsDrainReason;
    return reason.substr(0, reason.find(" : "));
}

Outage outage_of(const NodeEvent& event, const NodeEvent* stuck_job) {
    Outage outage{event.node, std::string(plain_drain_reason(event.reason))};
    const bool is_for_stuck_job = outage.reason == kStuckJobReason || outage.reason == kSlurmsDrainReason;
    if (stuck_job != nullptr && is_for_stuck_job) {
        outage.user = stuck_job->user;
        // cgreap has no line for Slurm's own drain, which comes just before the job is found stuck.
        outage.began = stuck_job->time;
    }
    if (event.kind == MessageKind::drain) outage.began = event.time;
    return outage;
}

}  // namespace

std::vector<Outage> find_outages(std::vector<NodeEvent> events) {
    const auto order = [](const NodeEvent& event) {
        return std::tuple(std::string_view(event.node), event.time, event.kind != MessageKind::job_stuck);
    };
    std::ranges::stable_sort(events, [&](const auto& a, const auto& b) { return order(a) < order(b); });

    std::vector<Outage> outages;
    const NodeEvent* stuck_job = nullptr;
    for (const NodeEvent& event : events) {
        if (stuck_job != nullptr && stuck_job->node != event.node) stuck_job = nullptr;
        if (event.kind == MessageKind::job_stuck) {
            stuck_job = &event;
            continue;
        }
        const bool is_drained = !outages.empty() && outages.back().node == event.node && !outages.back().ended;
        if (is_drained) outages.back().ended = event.time;
        if (event.kind == MessageKind::drain) {
            outages.push_back(outage_of(event, stuck_job));
            continue;
        }
        if (event.kind == MessageKind::drain_end && !is_drained) {
            outages.push_back(outage_of(event, stuck_job));
            outages.back().ended = event.time;
        }
        stuck_job = nullptr;
    }
    return outages;
}

}  // namespace cgreap
