// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "common/base/ids.h"
#include "common/proc/process.h"

namespace cgreap {

// The names that Slurm gives to cgroups, and the two that cgreap adds.

// An empty child that makes Slurm's last rmdir of a job's directory fail, so that its memory stays in reach.
// The exporters of Jobstats and CEEMS take a child for another job unless its name begins with "step_".
inline constexpr const char* kHoldName = "step_cgreap_hold";

// Jobs that began under the first builds of 0.1.0 have a hold of the second name.
inline constexpr std::array kHoldNames{kHoldName, "cgreap.hold"};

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

// Whether a path leads through the root of another slurmd on this host.
bool is_in_root_of_other_node(std::string_view path, std::string_view node);

// A cgroup path, taken apart at its job and step directories.
struct JobPath {
    std::string job_dir;  // the name
    std::string step;     // "batch", "0", "0+1"; empty at the job's level
    std::string to_job;
    std::string to_step;
};

// The highest job directory counts: below it, a job names things as it likes.
std::optional<JobPath> parse_job_path(std::string_view path);

// Whether a process with these cgroups is inside a job of any slurmd on this host, in some hierarchy.
bool is_in_some_job(const std::vector<Membership>& memberships);

}  // namespace cgreap
