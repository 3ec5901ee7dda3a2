// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <span>

#include "common/leftovers/user_store.h"
#include "common/proc/process.h"
#include "common/proc/sysv_ipc.h"
#include "common/sys/file_status.h"

namespace cgreap {

// What may be removed or killed outside a job's cgroup. In each doubt the answer is no.

// The periods are in order, and do not overlap.
bool is_in_periods(Time time, std::span<const Period> periods);

// Where the filesystem does not say when a file was made, its oldest time has to do.
Time time_of_making(const FileStatus& file);

// Whether the file was made in one of the periods, and has not been written since the last.
bool was_made_within(const FileStatus& file, std::span<const Period> periods);
// The same for what is inside a folder that was. Unpacking an archive there gives new files old times.
bool was_put_in_within(FileStatus file, std::span<const Period> periods);
// Whether a folder that looks older may have been unpacked in one of the periods. It then stays whole.
bool may_have_been_unpacked_within(const FileStatus& folder, std::span<const Period> periods);

bool was_made_within(const IpcObject& object, std::span<const Period> periods);
bool was_queue_made_within(const FileStatus& queue, std::span<const Period> periods);

// Whether the process is the user's own systemd, or its bus. Where a site turns on lingering, those stay for ever.
bool is_user_manager(const Process& process, const std::vector<Membership>& memberships);

// The first twelve digits of the id of the container that a process with these cgroups is in. Empty if there is none,
// or if it is a user's own.
std::string container_of(const std::vector<Membership>& memberships);

// What is known of one of the user's processes that is outside every job.
struct StrayFacts {
    bool began_during_run = false;
    bool names_this_job = false;  // in its environment
    bool may_name_another_job = false;
    bool is_in_jobs_session = false;
    bool holds_jobs_device = false;
    bool has_proven_parent = false;  // or a proven leader of its session
};

bool is_proven_stray(const StrayFacts& facts);

// Whether DeviceDaemons lists the process. Anyone can take any name, so a bare name is for system accounts only.
bool is_allowed_daemon(const Process& process, std::string_view allowed);

}  // namespace cgreap
