// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/state/job_folders.h"
#include "plugin/spank_api.h"

namespace cgreap {

// What the plugin and the slurmstepd that has loaded it tell each other.

struct StepIdentity {
    JobId job{};
    std::string step;  // "batch", "extern", "interactive" or a number
    Uid uid{};
    Gid gid{};
    std::string array;
    std::uint32_t restarts = 0;  // from the job's environment, which its user can set
    std::optional<Bytes> allocated_memory;
    std::optional<std::uint64_t> allocated_cores;
    std::string node;
    std::string spool_dir;
    std::string socket;  // the name of this slurmstepd's own
};

// slurm_error would also go to the user's stderr.
inline void log_trouble(const std::string& what) { slurm_info("cgreap: error: %s", what.c_str()); }

// In slurmstepd. Nothing for `srun --no-allocate`, whose job has no epilog.
std::optional<StepIdentity> identify_step(spank_t spank);

// As in SLURM_JOB_GPUS. Not for the extern step, which has no environment.
std::string gpus_of_step(spank_t spank);

// A job that was submitted from another one has inherited that job's TMPDIR, which will not last.
// `given_tmp_dir` is the job's own, if it has one.
void drop_tmp_dir_of_other_job(spank_t spank, const StepIdentity& step, std::string_view given_tmp_dir,
                               std::string_view job_dirs);

// Makes the first of a job's folders its TMPDIR, unless the user has chosen another. It is for a task, which has
// the user's rights and is in the job's mount namespace.
void offer_folders(spank_t spank, const JobFolders& folders, bool has_own_namespace);

}  // namespace cgreap
