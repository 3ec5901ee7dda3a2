// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/state/record.h"

namespace cgreap {

// What a slurmstepd knows of an OOM kill in its step, when the last task has exited.
struct StepOom {
    Oom killer = Oom::unknown;
    std::uint64_t kills = 0;
    Uid uid{};
    std::string step_cgroup;  // as in /proc/PID/cgroup
    // The job's limit, or the step's if that is lower.
    std::optional<Bytes> limit;
    std::string limited_step;  // empty for the job
};

struct OomVictim {
    Pid pid{};
    std::string command;
    std::optional<Bytes> own_memory;     // without what it shared with others or had in files
    std::optional<Bytes> shared_memory;  // what was charged under the limit that was reached
};

// Finds in the kernel's OOM reports the last of a user's processes that was killed in a cgroup or below it, with the
// figures of that moment. The kernel writes a report from Linux 4.19 on, for up to ten kills in five seconds.
class OomReportReader {
public:
    OomReportReader(std::string cgroup, Uid uid) : cgroup_(std::move(cgroup)), uid_(uid) {}

    // Takes one record of /dev/kmsg.
    void add(std::string_view record);
    const std::optional<OomVictim>& last_victim() const { return last_victim_; }

private:
    std::string cgroup_;
    Uid uid_;
    std::optional<Bytes> shared_memory_;  // in the report that is being read
    std::optional<OomVictim> last_victim_;
};

// The kernel's log from now on. It is invalid if that cannot be read.
Fd watch_kernel_log();

std::optional<OomVictim> find_oom_victim(const Fd& kernel_log, std::string cgroup, Uid uid);

// Two or three lines for the job's user: who was killed and why, what had the memory then, and what to do.
// What is not known is left out.
std::string oom_message(const StepOom& oom, const std::optional<OomVictim>& victim);

}  // namespace cgreap
