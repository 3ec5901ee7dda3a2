// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/sys/host.h"

namespace cgreap {

// The cgroups that a process is in, and what the names that Slurm and cgreap give to them say.

// One line of /proc/PID/cgroup.
struct Membership {
    std::string controllers;  // empty for v2
    std::string path;
};

std::vector<Membership> parse_memberships(std::string_view text);
inline std::vector<Membership> read_memberships(Pid pid) { return parse_memberships(read_proc_file(pid, "cgroup")); }

// An empty child that makes Slurm's last rmdir of a job's directory fail, so that its memory stays in reach.
// The exporters of Jobstats and CEEMS take a child for another job unless its name begins with "step_".
inline constexpr const char* kHoldName = "step_cgreap_hold";

// "job_N", "job_N.cgreap-old-K" (v1 memory of an ended run), or a SLUID.
struct JobDirName {
    std::optional<JobId> id;  // a SLUID does not contain it
};

std::optional<JobDirName> parse_job_dir_name(std::string_view name);
std::string job_dir_name(JobId job);
std::string set_aside_name(std::string_view job_dir, unsigned serial);
bool is_set_aside(std::string_view job_dir);
bool is_sluid(std::string_view name);

std::optional<Uid> parse_user_dir_name(std::string_view name);
std::string user_dir_name(Uid uid);

// A cgroup path, taken apart at its job and step directories.
struct JobPath {
    std::string job_dir;  // the name
    std::string step;     // "batch", "0", "0+1"; empty at the job's level
    std::string to_job;
    std::string to_step;
};

// The highest job directory counts: below it, a job names things as it likes.
std::optional<JobPath> parse_job_path(std::string_view path);

// The path in the hierarchy that has the controller, or in v2 for an empty name.
std::optional<std::string> path_in(const std::vector<Membership>& memberships, std::string_view controller);

}  // namespace cgreap
