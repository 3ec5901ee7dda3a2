// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/leftovers/users_files.h"
#include "common/memory/account.h"
#include "common/proc/sysv_ipc.h"
#include "common/sys/name_service.h"
#include "plugin/oom_message.h"
#include "tests/fuzz/fuzz.h"

void cgreap::fuzz(std::string_view input) {
    parse_process_status(input);
    parse_meminfo(input);
    OomReportReader reports("/job_7", Uid{1001});
    for (const auto record : split(input, "\n")) reports.add(record);
    parse_kernel_figures({input, input, input, {std::string(input)}}, kib(4));
    parse_memory_stat(CgroupVersion::v1, input);
    parse_memory_stat(CgroupVersion::v2, input);
    parse_ipc_table(IpcKind::shm, input, kRoot);
    parse_socket_name(input);
    parse_accounts(input);
    parse_subordinate_ids(input, Uid{1001}, "anna");
    parse_stepd_title(Pid{1}, input);
    for (const auto& membership : parse_memberships(input)) {
        if (const auto place = parse_job_path(membership.path)) require(membership.path.starts_with(place->to_step));
    }
    StuckTask task{.stack = parse_kernel_stack(input)};
    const auto mounts = parse_mountinfo(input);
    diagnose(task, {.all = mounts, .in_use = mounts});
}
