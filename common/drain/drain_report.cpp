// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/drain/drain_report.h"

#include "common/base/text.h"
#include "common/drain/drain_plan.h"
#include "common/drain/failure_report.h"
#include "common/memory/shortage_watch.h"
#include "common/slurm/log_search.h"

namespace cgreap {

namespace {

std::string job_behind_drain(const Node& node, const NodeState& state, const NodeTrouble& trouble) {
    if (const auto named = job_in_reason(state.reason)) return to_string(*named);
    if (!trouble.stuck_jobs.empty()) return trouble.stuck_jobs.front().job;
    if (kind_in_drain_reason(state.reason)) return "";
    const auto logged = last_job_that_slurm_gave_up_on(node.settings().log_file, {});
    return logged ? to_string(*logged) : "";
}

std::string advice_on_memory_drain(Node& node) {
    const auto supply = look_at_supply(node);
    if (!supply) return "do not resume the node yet, because its memory could not be read";
    if (supply == MemorySupply::too_little) return "do not resume the node yet, because it is still short of memory";
    return fmt::format(
        "the memory is back, and Drain=memory lifts the drain if it stays; to do that now, run scontrol update "
        "NodeName={} State=RESUME",
        node.settings().node_name);
}

}  // namespace

std::optional<Finding> explain_drain(Node& node) {
    const std::string& name = node.settings().node_name;
    const NodeState state = ask_node_state(controller_of(node.config()), name);
    if (state.is_in_service()) return std::nullopt;

    Finding finding{.kind = FindingKind::drained, .severity = Severity::warning};
    finding.text =
        fmt::format("the node is {} with the reason \"{}\"", escape(state.state), excerpt(state.reason, 200));
    if (const auto failure = failure_in_reason(state.reason))
        return explain_failure(node.config(), *failure, state.reason, std::move(finding));
    const auto own = kind_in_drain_reason(state.reason);
    if (!own && !state.reason.starts_with("Kill task failed")) {
        finding.severity = Severity::note;
        finding.advice = "cgreap cannot judge that reason; ask whoever has set it";
        return finding;
    }

    if (own == DrainKind::memory) {
        finding.advice = advice_on_memory_drain(node);
        return finding;
    }

    NodeTrouble trouble = find_all_trouble(node);
    if (own && trouble.kinds.contains(*own) && trouble.obstacle.empty())
        trouble.obstacle = "the process that it was drained for is still there";
    const bool drains_for_memory = node.settings().drain.contains(DrainKind::memory);
    if (trouble.obstacle.empty() && drains_for_memory && look_at_supply(node) == MemorySupply::too_little)
        trouble.obstacle = "it is short of memory";
    finding.job = job_behind_drain(node, state, trouble);
    if (!finding.job.empty()) finding.text += fmt::format(", because of job {}", finding.job);
    const auto earlier = own ? std::nullopt : read_earlier_drain(node.settings());
    if (earlier && !earlier->reason.empty()) {
        finding.advice = fmt::format("do not resume the node, because it was drained before with the reason \"{}\"",
                                     excerpt(earlier->reason, 200));
        return finding;
    }
    const std::string command = fmt::format("scontrol update NodeName={} State=RESUME", name);
    finding.advice =
        trouble.obstacle.empty()
            ? fmt::format("no stuck task is left, so it is safe to resume the node: {}", command)
            : fmt::format("do not resume the node yet, because {}; afterwards run {}", trouble.obstacle, command);
    return finding;
}

}  // namespace cgreap
