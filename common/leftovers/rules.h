// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <span>

#include "common/proc/page_owners.h"
#include "common/proc/process.h"
#include "common/proc/sysv_ipc.h"
#include "common/state/user_store.h"
#include "common/sys/file_status.h"

namespace cgreap {

// What may be removed or killed outside a job's cgroup. In each doubt the answer is no.

// `name` is the user's number where the name service gave no name.
bool is_spared(Uid uid, std::string_view name, std::string_view spare_users);

// Whether the file was made in one of the periods, and has not been written since the last.
bool was_made_within(const FileStatus& file, std::span<const Period> periods);
bool was_made_within(const IpcObject& object, std::span<const Period> periods);
bool was_queue_made_within(const FileStatus& queue, std::span<const Period> periods);

// Whether it has resident pages, and each one is charged to the job.
bool is_charged_only_to(const std::set<CgroupId>& job, const BytesByCgroup& charges);

// What is known of one of the user's processes that is outside every job.
struct StrayFacts {
    bool began_during_run = false;
    bool names_this_job = false;  // in its environment
    bool may_name_another_job = false;
    bool is_in_jobs_session = false;
    bool holds_jobs_device = false;
    bool has_proven_parent = false;
};

bool is_proven_stray(const StrayFacts& facts);

// Whether DeviceDaemons lists the process. Anyone can take any name, so a bare name is for system accounts only.
bool is_allowed_daemon(const Process& process, std::string_view allowed);

}  // namespace cgreap
