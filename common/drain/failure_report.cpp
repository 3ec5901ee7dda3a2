// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/drain/failure_report.h"

#include "common/slurm/log_search.h"
#include "common/slurm/node_state.h"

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

std::optional<Time> time_of_drain(const Config& config, std::string_view reason) {
    // With each note that the controller appends, such as " : Not responding", it overwrites the time.
    if (contains(reason, " : ")) return std::nullopt;
    return ask_time_of_reason(controller_of(config), config.settings.node_name);
}

}  // namespace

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

}  // namespace cgreap
