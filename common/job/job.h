// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/cgroup/layout.h"
#include "common/slurm/stepd_socket.h"
#include "common/state/job_files.h"

namespace cgreap {

// Whether this process is the job's epilog, and if so whether StateDir has taken its mark.
enum class OwnMark { none, stored, unstored };

// A job as it was found on this node: its directories and what is stored of its run.
struct Job {
    std::string name;  // the id, or the SLUID where no id is known
    std::optional<JobId> id;
    std::optional<Uid> uid;
    std::vector<JobDir> dirs;
    JobFiles files;
    // These say what the run was. Whether it is over, only a fresh probe can say.
    std::shared_ptr<const Record> record;
    std::shared_ptr<const EndedMark> mark;
    OwnMark own_mark = OwnMark::none;

    bool is_own() const { return own_mark != OwnMark::none; }

    // By its id, or by the name of one of its directories.
    bool goes_by(const std::string& word) const {
        return name == word || std::ranges::count(dirs, word, &JobDir::name) > 0;
    }

    bool is_among(const std::set<std::string, std::less<>>& names) const {
        return names.contains(name) ||
               std::ranges::any_of(dirs, [&](const auto& dir) { return names.contains(dir.name); });
    }
};

// Gathers directories and stored runs by job, in order of id. A SLUID goes with the id that `ids` gives it.
std::vector<Job> group_by_job(std::vector<JobDir> dirs, const std::vector<Job>& stored,
                              const std::map<std::string, JobId>& ids);

CGREAP_NAMED_ENUM(Verdict, live, ending, dead, unknown)

struct ControllerAnswer {
    EndedMark asked;  // when it was asked, and which sockets the job had then
    bool has_job_here = true;
};

struct Evidence {
    StepdProbe stepds;
    std::optional<EndedMark> mark;
    bool mark_is_trusted = false;
    std::optional<ControllerAnswer> controller;  // nothing if it was not asked, or could not say
    std::optional<Timestamp> run_started;        // as the plugin recorded
};

Verdict judge(const Evidence& evidence);

// Whether a new run has begun since a cleanup did.
bool is_requeued(const Evidence& evidence, Timestamp cleanup_began);

inline bool is_over(Verdict verdict) { return verdict == Verdict::dead || verdict == Verdict::ending; }

// What the cgroups of the run's steps allow. Nothing if no step has recorded that.
std::optional<DeviceSet> allowed_devices(const Record& record);

// How many different GPUs its steps were told of.
std::size_t count_gpus(const Record& record);

}  // namespace cgreap
