// SPDX-License-Identifier: GPL-2.0-or-later
#include <array>

#include "epilog/render/reports.h"

namespace cgreap {
namespace {

struct Sample {
    std::string labels;
    std::uint64_t value;
};

std::string metric(std::string_view name, std::string_view help, std::span<const Sample> samples) {
    std::string text = fmt::format("# HELP cgreap_{0} {1}\n# TYPE cgreap_{0} {2}\n", name, help,
                                   name.ends_with("_total") ? "counter" : "gauge");
    for (const auto& sample : samples) text += fmt::format("cgreap_{}{} {}\n", name, sample.labels, sample.value);
    return text;
}

std::string metric(std::string_view name, std::string_view help, std::uint64_t value) {
    return metric(name, help, std::array{Sample{"", value}});
}

std::vector<Sample> stuck_jobs_by_cause(const CheckResult& check) {
    std::vector<Sample> samples;
    for (const StuckCause cause : values_of<StuckCause>()) {
        const auto count = std::ranges::count(check.findings, cause, &Finding::cause);
        samples.push_back({fmt::format(R"({{cause="{}"}})", cause), static_cast<std::uint64_t>(count)});
    }
    return samples;
}

std::string node_metrics(const CheckResult& check) {
    const NodeFigures& figures = check.figures;
    return metric("job_cgroups", "Jobs that have a cgroup on the node.", figures.job_cgroups) +
           metric("leaked_jobs", "Jobs whose cgroup should be gone.", check.count(FindingKind::leak)) +
           metric("stuck_jobs", "Ended jobs with a task that survives SIGKILL.", check.count(FindingKind::stuck)) +
           metric("stuck_jobs_by_cause", "The same jobs, by what holds their tasks.", stuck_jobs_by_cause(check)) +
           metric("waiting_jobs", "Ended jobs whose cleanup waits, as for a shared cache.", figures.waiting_jobs) +
           metric("unrecorded_jobs", "Running jobs that the plugin has not recorded.",
                  check.count(FindingKind::unrecorded)) +
           metric("stranded_memory_bytes", "Memory charged to Slurm's root and to no job.", figures.stranded.count) +
           metric("leftover_bytes", "Shared memory that ended jobs have left.", figures.leftover_bytes.count) +
           metric("leftover_files", "Files and segments that hold it.", figures.leftover_files) +
           metric("stray_processes", "Processes of ended jobs that live on outside their cgroups.", figures.strays) +
           metric("memory_cgroups", "Memory cgroups of the whole node.",
                  std::array{Sample{R"({state="live"})", figures.live_memcgs},
                             Sample{R"({state="dying"})", figures.dying_memcgs}});
}

std::string memory_metrics(const MemoryAccount& account, bool is_short) {
    std::vector<Sample> parts;
    for (const MemoryPart part : values_of<MemoryPart>())
        parts.push_back({fmt::format(R"({{part="{}"}})", part), account.size_of(part).count});
    std::string text = metric("node_memory_bytes", "The node's memory, by what it is used for.", parts);
    text += metric("memory_for_jobs_bytes", "Memory that jobs have or can get.", account.for_jobs().count);
    if (!account.handed_out) return text;
    return text + metric("memory_handed_out_bytes", "RealMemory less MemSpecLimit.", account.handed_out->count) +
           metric("memory_shortfall_bytes", "How much of that jobs cannot get.", account.shortfall().count) +
           metric("short_of_memory", "Whether the shortfall is more than MemoryWarning.", is_short ? 1 : 0);
}

}  // namespace

std::string metrics_text(const CheckResult& check, const Totals& totals, HealthRun run, Time now) {
    const auto seconds = std::chrono::floor<std::chrono::seconds>(now.time_since_epoch()).count();
    std::string text =
        metric("build_info", "The version of cgreap.", std::array{Sample{"{version=\"" CGREAP_VERSION "\"}", 1}}) +
        metric("last_run_timestamp_seconds", "When cgreap-health last ran.", static_cast<std::uint64_t>(seconds)) +
        metric("sweep_success", "Whether the last sweep could run and could ask the controller.", run.swept ? 1 : 0) +
        metric("settings_valid", "Whether the settings could be read and understood. If not, cleaning has stopped.",
               run.has_valid_settings ? 1 : 0) +
        metric("check_status", "The exit status of cgreap check: 0 ok, 1 warning, 2 critical, 3 unknown.",
               static_cast<std::uint64_t>(nagios_status(worst_of(check.findings)))) +
        metric("reaped_jobs_total", "Jobs whose cgroup was seen to be gone.", totals.jobs_reaped) +
        metric("killed_processes_total", "Processes that had outlived their job.", totals.processes_killed) +
        metric("killed_strays_total", "Processes outside every job that KillStrays has killed.", totals.killed_strays) +
        metric("removed_files_total", "Files and folders that CleanDirs has removed.", totals.removed_files) +
        metric("drains_total", "Times that cgreap has drained the node.", totals.drains) +
        metric("resumes_total", "Times that cgreap has put the node back in service.", totals.resumes) +
        metric("reclaimed_bytes_total", "Memory reclaimed from ended jobs.", totals.reclaimed.count) +
        metric("left_bytes_total", "Memory of ended jobs that could not be reclaimed.", totals.left.count) +
        metric("oom_jobs_total", "Jobs in which an OOM killer struck.",
               std::array{Sample{R"({killer="job_limit"})", totals.ooms_at_job_limit},
                          Sample{R"({killer="node"})", totals.ooms_by_node}});
    // What could not be looked at is left out, because a zero would say that there is none.
    if (check.figures.known) text += node_metrics(check);
    if (check.memory) text += memory_metrics(*check.memory, check.count(FindingKind::memory) > 0);
    if (check.count(FindingKind::incomplete) == 0)
        text += metric("escaped_processes", "Processes outside their job, or outside every job with a GRES device.",
                       std::array{Sample{R"({kind="cgroup"})", check.count(FindingKind::escape)},
                                  Sample{R"({kind="device"})", check.count(FindingKind::device_holder)}});
    return text;
}

}  // namespace cgreap
