// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/job_output/explain_oom.h"

#include "common/base/format.h"
#include "common/base/text.h"
#include "common/cgroup/memory.h"
#include "common/job_output/oom_message.h"
#include "common/record/retry.h"
#include "common/sys/child.h"
#include "common/sys/dir.h"
#include "common/sys/host.h"

namespace cgreap {
namespace {

constexpr Duration kTimeForDetails = 5s;

}  // namespace

bool has_room_for_child(const StepOom& oom, Bytes page_size) {
    // It needs a task and a kernel stack, which are far less than this.
    return !oom.room_in_job || *oom.room_in_job >= batch_of_pages(page_size);
}

std::string explain_oom(const StepOom& oom) {
    const auto ask_companion = [&] {
        const std::string companion = fmt::format("{}/cgreap", dir_name(CGREAP_EPILOG));
        return run_command_in(Dir::open(oom.top_of_hierarchy), {companion, "explain-oom", to_text(oom)},
                              kTimeForDetails);
    };
    const auto ask_with_retries = [&] { return retry_on_shortage(Deadline(500ms), ask_companion); };
    const bool has_room = has_room_for_child(oom, page_size());
    const auto message = has_room ? value_unless_failed(ask_with_retries) : std::nullopt;
    return message.value_or(oom_message(oom, std::nullopt, {}));
}

}  // namespace cgreap
