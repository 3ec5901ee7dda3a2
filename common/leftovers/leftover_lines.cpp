// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/leftovers/leftover_lines.h"

#include "common/base/format.h"
#include "common/outcome/log_lines.h"

namespace cgreap {

std::string killed_stray_line(const Outcome& outcome, const Process& stray, bool is_proven) {
    return fmt::format("job={} killed_stray={} as={}", outcome.job, pid_and_command(stray), is_proven ? "job" : "user");
}

std::string device_holder_line(const Outcome& outcome, const Process& holder, std::string_view device) {
    return fmt::format("job={} device_holder={} uid={} device={}", outcome.job, pid_and_command(holder), holder.uid,
                       field_value(device));
}

std::string would_go_line(const Outcome& outcome, const Leftover& leftover) {
    if (leftover.pid)
        return fmt::format("job={} would_kill={}:{}", outcome.job, *leftover.pid, field_value(leftover.name));
    return fmt::format("job={} would_remove={}", outcome.job, field_value(leftover.name));
}

std::string late_removal_line(std::string_view user, const LeftoverCounts& counts) {
    return fmt::format("user={}{}", field_value(user), leftover_fields(counts));
}

std::string late_stray_line(std::string_view user, const Process& stray, bool is_proven) {
    return fmt::format("user={} killed_stray={} as={}", field_value(user), pid_and_command(stray),
                       is_proven ? "job" : "user");
}

std::string removed_line(std::string_view user, const RemovedThing& thing) {
    const std::string line =
        fmt::format("job={} user={} removed={} owner={} size={} entries={}", field_value(thing.job), field_value(user),
                    field_value(thing.name), thing.owner, thing.size, thing.files);
    return thing.unnamed == 0 ? line : fmt::format("{} more={}", line, thing.unnamed);
}

}  // namespace cgreap
