// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/job/log_lines.h"

namespace cgreap {
namespace {

std::string job_fields(const Outcome& outcome) {
    const std::string array = outcome.array.empty() ? "" : " array=" + field_value(outcome.array);
    return fmt::format("job={}{} user={}", outcome.job, array, field_value(outcome.user));
}

}  // namespace

std::string field_value(std::string_view text) { return text.empty() ? "unknown" : escape(text, " =\",:"); }

std::string leftover_fields(const LeftoverCounts& counts, bool is_dry_run) {
    std::string fields;
    for (const auto& [name, count] : {std::pair{"shmem_files", counts.files},
                                      {"strays", counts.strays},
                                      {is_dry_run ? "would_remove_files" : "removed_files", counts.removed_files},
                                      {is_dry_run ? "would_remove_ipc" : "removed_ipc", counts.removed_ipc},
                                      {is_dry_run ? "would_kill_strays" : "killed_strays", counts.killed_strays}}) {
        if (count > 0) fields += fmt::format(" {}={}", name, count);
    }
    if (counts.removed_size > Bytes{})
        fields += fmt::format(" {}={}", is_dry_run ? "would_remove_size" : "removed_size", counts.removed_size);
    return fields;
}

std::string result_line(const Outcome& outcome, bool is_dry_run) {
    std::string line = job_fields(outcome);
    line += fmt::format(" result={} dirs={} killed={} reclaimed={} left={} peak={} oom={} took={}", outcome.result,
                        outcome.dirs, outcome.tasks_ended(), outcome.reclaimed, outcome.left,
                        outcome.peak ? to_string(*outcome.peak) : "unknown", outcome.oom,
                        format_duration(std::max(outcome.updated - outcome.began, Duration::zero())));
    if (outcome.survivors) line += fmt::format(" signalled={}", *outcome.survivors);
    if (outcome.shared > Bytes{}) line += fmt::format(" shmem={}", outcome.shared);
    if (outcome.leftovers) line += leftover_fields(*outcome.leftovers, is_dry_run);
    if (outcome.reason != Reason::none) line += fmt::format(" reason={}", outcome.reason);
    if (outcome.kept_for) line += fmt::format(" kept_for={}", *outcome.kept_for);
    if (!outcome.lock_holder.empty()) line += fmt::format(" lock_holder={}", outcome.lock_holder);
    if (!outcome.error.empty()) line += fmt::format(" error=\"{}\"", replace_all(outcome.error, "\"", "'"));
    return line;
}

std::string end_line(const Outcome& outcome) {
    std::string line = fmt::format("{} ended={} kept={}", job_fields(outcome),
                                   outcome.keeps_cache() ? "keeping_cache" : "awaiting_writeback", outcome.left);
    if (outcome.kept_for) line += fmt::format(" for={}", *outcome.kept_for);
    if (outcome.oom > Oom::none) line += fmt::format(" oom_killer={}", outcome.oom);
    return line;
}

std::string late_cache_line(const Outcome& outcome) {
    return fmt::format("job={} cache=not_freed_in_time left={} reason={}", outcome.job, outcome.left, outcome.reason);
}

std::string pid_and_command(const Process& process) {
    return fmt::format("{}:{}", process.pid, field_value(process.command));
}

std::string victims_line(const Outcome& outcome) {
    auto names = transformed(outcome.victims, pid_and_command);
    if (outcome.killed > names.size()) names.emplace_back("...");
    return fmt::format("job={} leftovers={}", outcome.job, join(names, ","));
}

std::string cause_fields(const StuckTask& task) {
    std::string fields = fmt::format("cause={} mount={}", task.cause, field_value(task.mount));
    if (task.cause == StuckCause::kernel_module) fields += fmt::format(" module={}", field_value(task.module));
    if (!task.device.empty()) fields += fmt::format(" device={}", field_value(task.device));
    return fields;
}

std::string stuck_task_line(const Outcome& outcome, const StuckTask& task) {
    return fmt::format("job={} stuck_task={} command={} state={} {} wchan={} stack={}", outcome.job, task.pid,
                       field_value(task.command), task.state, cause_fields(task), field_value(task.wchan),
                       field_value(join(task.stack, "<")));
}

std::string killed_stray_line(std::string_view job, std::string_view user, const Process& stray, bool is_proven) {
    const std::string subject = job.empty() ? "user=" + field_value(user) : fmt::format("job={}", job);
    return fmt::format("{} killed_stray={} as={}", subject, pid_and_command(stray), is_proven ? "job" : "user");
}

std::string device_holder_line(const Outcome& outcome, const Process& holder, std::string_view device) {
    return fmt::format("job={} device_holder={} uid={} device={}", outcome.job, pid_and_command(holder), holder.uid,
                       field_value(device));
}

std::string would_go_line(const Outcome& outcome, const Leftover& leftover) {
    if (leftover.pid)
        return fmt::format("job={} would_kill={}:{}", outcome.job, *leftover.pid, field_value(leftover.name));
    return fmt::format("job={} would_remove={} user={} size={} entries={}", outcome.job, field_value(leftover.name),
                       field_value(outcome.user), leftover.size, leftover.files.value_or(1));
}

std::string late_removal_line(std::string_view user, const LeftoverCounts& counts) {
    return fmt::format("user={}{}", field_value(user), leftover_fields(counts));
}

std::string removed_line(std::string_view user, const RemovedThing& thing) {
    std::string line = thing.job.empty() ? "" : fmt::format("job={} ", field_value(thing.job));
    line += fmt::format("user={} removed={} owner={} size={} entries={}", field_value(user), field_value(thing.name),
                        thing.owner, thing.size, thing.files);
    return thing.unnamed == 0 ? line : fmt::format("{} more={}", line, thing.unnamed);
}

}  // namespace cgreap
