// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/base/bytes.h"
#include "common/base/ids.h"

namespace cgreap {

// What slurmd's log remembers. Only its last 16 MiB are read.

// Nothing if there is no such file.
std::optional<Bytes> size_of_log(const std::string& file);

// The log that was rotated last, and then the present one.
std::string recent_log(const std::string& file);

// The job of a line in which a slurmstepd says that it has given up on a task, just before it drains the node.
std::optional<JobId> job_that_slurm_gave_up_on(std::string_view line);
// That of the last such line after the offset. A file that is shorter than that has been rotated, and is read whole.
std::optional<JobId> last_job_that_slurm_gave_up_on(const std::string& file, Bytes offset);

// Whether the line is one of cgreap's about the job or array task, or says that Slurm gave up on it.
bool is_line_about(std::string_view line, std::string_view job);
// The last 50 of them in the recent log.
std::vector<std::string> lines_about(const std::string& file, std::string_view job);

}  // namespace cgreap
