// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/job_output/oom_message.h"

#include "common/base/format.h"
#include "common/base/text.h"

namespace cgreap {
namespace {

std::string who_was_killed(const StepOom& oom, const std::optional<OomVictim>& victim) {
    const std::string process = victim ? fmt::format("{} ({})", victim->pid, escape(victim->command)) : "";
    if (oom.kills <= 1) return victim ? fmt::format("Process {} was killed", process) : "A process was killed";
    if (!victim) return fmt::format("{} processes were killed", oom.kills);
    return fmt::format("{} processes were killed, the last of them {},", oom.kills, process);
}

std::string why_it_was_killed(const StepOom& oom) {
    if (oom.killer == Oom::node) return "the node ran out of memory, and not for the job's own limit";
    const std::string subject = oom.limited_step.empty() ? "the job" : "step " + escape(oom.limited_step);
    return fmt::format("{} reached its memory limit{}", subject, oom.limit ? " of " + to_string(*oom.limit) : "");
}

// What has a twentieth of the limit or less did not fill it.
bool has_filled_limit(const StepOom& oom, std::optional<Bytes> size) {
    return oom.killer == Oom::job_limit && oom.limit && size > Bytes{oom.limit->count / 20};
}

}  // namespace

std::string oom_message(const StepOom& oom, const std::optional<OomVictim>& victim) {
    std::string message = fmt::format("{} because {}.\n", who_was_killed(oom, victim), why_it_was_killed(oom));
    const auto own = victim ? victim->own_memory : std::nullopt;
    const auto shared = victim ? victim->shared_memory : std::nullopt;
    const bool is_at_limit = oom.killer == Oom::job_limit && oom.limit;
    const std::string whole = is_at_limit ? "the " + to_string(*oom.limit) : "the job's memory";

    if (shared && has_filled_limit(oom, shared)) {
        message +=
            fmt::format("{} of {} was in shared memory, such as files in /dev/shm or another tmpfs", *shared, whole);
        if (own && has_filled_limit(oom, own)) message += fmt::format(", and {} in that process itself", *own);
        return message + ".\nSuch files count as the job's memory. Write them to a disk, or ask for more memory.\n";
    }
    if (own) message += fmt::format("{} of {} was in that process itself.\n", *own, whole);
    if (oom.killer == Oom::node) return message + "Run the job again, and tell the cluster's admins if this repeats.\n";
    return message + "Ask for more memory, for example with --mem.\n";
}

}  // namespace cgreap
