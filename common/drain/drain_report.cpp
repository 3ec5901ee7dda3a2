// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/drain/drain_report.h"

#include <array>

#include "common/drain/drain.h"
#include "common/sys/time_text.h"

namespace cgreap {
namespace {

std::string_view remedy_for(FailureKind kind) {
    switch (kind) {
        case FailureKind::prolog: return "fix what made the prolog fail";
        case FailureKind::epilog: return "fix what made the epilog fail, and finish its work";
        case FailureKind::batch_step: return "fix what made slurmstepd fail";
        case FailureKind::full_spool_dir: return "free space or inodes on the filesystem of SlurmdSpoolDir";
        case FailureKind::duplicate_job: return "make sure that nothing of the job's first copy still runs";
    }
    return "";
}

// For the reasons that Slurm sets by itself, when a node is not what slurm.conf says or does not answer.
std::string_view remedy_for_node(std::string_view reason) {
    constexpr std::array<std::pair<std::string_view, std::string_view>, 7> kRemedies{{
        {"Low RealMemory",
         "slurmd has found less memory than slurm.conf promises; look for a failed module, or set RealMemory to at "
         "most what slurmd -C shows"},
        {"Low socket", "slurmd has found fewer CPUs than slurm.conf promises; compare the node's line with slurmd -C"},
        {"Low CPUs", "slurmd has found fewer CPUs than slurm.conf promises; compare the node's line with slurmd -C"},
        {"Low TmpDisk", "TmpFS is smaller than TmpDisk in slurm.conf; mount its filesystem, or lower TmpDisk"},
        {"gres/",
         "slurmd has found other GRES than slurm.conf promises; look for a failed device or driver, and see slurmd -G"},
        {"Not responding",
         "the controller cannot reach slurmd; see whether it runs, and look at the network and the clocks"},
        {"Node unexpectedly rebooted", "find out why it has rebooted, as with journalctl -b -1"},
    }};
    for (const auto& [start, remedy] : kRemedies) {
        if (reason.starts_with(start)) return remedy;
    }
    return "";
}

std::optional<Time> time_of_drain(const Config& config, std::string_view reason) {
    // With each note that the controller appends, such as " : Not responding", it overwrites the time.
    if (contains(reason, " : ")) return std::nullopt;
    return ask_time_of_reason(controller_of(config), config.settings.node_name);
}

std::string job_behind_drain(const Node& node, const NodeState& state, const NodeTrouble& trouble) {
    if (const auto named = job_in_reason(state.reason)) return to_string(*named);
    if (!trouble.stuck_jobs.empty()) return trouble.stuck_jobs.front().job;
    if (kind_in_drain_reason(state.reason)) return "";
    const auto logged = last_job_that_slurm_gave_up_on(node.settings().log_file, {});
    return logged ? to_string(*logged) : "";
}

std::string advice_on_memory_drain(const Node& node, std::optional<bool> is_short) {
    if (!is_short) return "do not resume the node yet, because its memory could not be read";
    if (*is_short) return "do not resume the node yet, because it is still short of memory";
    return fmt::format(
        "the memory is back, and Drain=memory lifts the drain if it stays; to do that now, run scontrol update "
        "NodeName={} State=RESUME",
        node.settings().node_name);
}

// Adds to the finding of a drained node what slurmd's log says of the failure, and what to do. Asks the controller.
Finding explain_failure(const Config& config, FailureKind kind, std::string_view reason, Finding finding) {
    const Settings& settings = config.settings;
    finding.advice =
        fmt::format("{}; cgreap does not lift this drain, so then run scontrol update NodeName={} State=RESUME",
                    remedy_for(kind), settings.node_name);
    const auto drained = time_of_drain(config, reason);
    const std::string log = settings.log_file.empty() ? "" : recent_log(settings.log_file);
    const auto failure = find_logged_failure(log, kind, drained, wall_clock());
    if (!failure) {
        if (drained) finding.text += fmt::format(" since {}", format_time(*drained));
        finding.text += settings.log_file.empty() ? "; no SlurmdLogFile is set, so the cause is in syslog"
                                                  : "; the cause is not in the recent part of slurmd's log";
        return finding;
    }
    if (failure->job) finding.job = to_string(*failure->job);
    finding.text += fmt::format(", because {} at {}", failure->what, format_time(failure->time));
    if (!failure->error.empty()) finding.text += fmt::format("; slurmd's log says \"{}\"", failure->error);
    return finding;
}

}  // namespace

std::optional<Finding> explain_drain(Node& node, ShortageTest is_short_of_memory) {
    const std::string& name = node.settings().node_name;
    const NodeState state = ask_node_state(controller_of(node.config()), name);
    if (state.is_in_service()) return std::nullopt;

    Finding finding{.kind = FindingKind::drained, .severity = Severity::warning};
    finding.text =
        fmt::format("the node is {} with the reason \"{}\"", escape(state.state), excerpt(state.reason, 200));
    if (const auto failure = failure_in_reason(state.reason))
        return explain_failure(node.config(), *failure, state.reason, std::move(finding));
    const std::string command = fmt::format("scontrol update NodeName={} State=RESUME", name);
    if (const auto remedy = remedy_for_node(state.reason); !remedy.empty()) {
        finding.advice = fmt::format("{}; then restart slurmd, and run {}", remedy, command);
        return finding;
    }
    const auto own = kind_in_drain_reason(state.reason);
    if (!own && !state.reason.starts_with("Kill task failed")) {
        finding.severity = Severity::note;
        finding.advice = "cgreap cannot judge that reason; ask whoever has set it";
        return finding;
    }

    if (own == DrainKind::memory) {
        finding.advice = advice_on_memory_drain(node, is_short_of_memory(node));
        return finding;
    }

    NodeTrouble trouble = find_all_trouble(node);
    if (own && trouble.kinds.contains(*own) && trouble.obstacle.empty())
        trouble.obstacle = "the process that it was drained for is still there";
    const bool drains_for_memory = node.settings().drain.contains(DrainKind::memory);
    if (trouble.obstacle.empty() && drains_for_memory && is_short_of_memory(node).value_or(false))
        trouble.obstacle = "it is short of memory";
    finding.job = job_behind_drain(node, state, trouble);
    if (!finding.job.empty()) finding.text += fmt::format(", because of job {}", finding.job);
    const auto earlier = own ? std::nullopt : read_earlier_drain(node.config());
    if (earlier && !earlier->reason.empty()) {
        finding.advice = fmt::format("do not resume the node, because it was drained before with the reason \"{}\"",
                                     excerpt(earlier->reason, 200));
        return finding;
    }
    if (will_be_resumed(node.config(), state)) {
        finding.advice =
            trouble.obstacle.empty()
                ? "nothing is needed, since the node is clean and cgreap is about to resume it"
                : fmt::format("do not resume the node yet, because {}; afterwards cgreap resumes it by itself",
                              trouble.obstacle);
        return finding;
    }
    finding.advice =
        trouble.obstacle.empty()
            ? fmt::format("no stuck task is left, so it is safe to resume the node: {}", command)
            : fmt::format("do not resume the node yet, because {}; afterwards run {}", trouble.obstacle, command);
    return finding;
}

}  // namespace cgreap
