// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/base/ids.h"
#include "common/cgroup/memory.h"
#include "common/proc/process.h"
#include "common/slurm/gres_devices.h"
#include "common/sys/entry.h"

namespace cgreap {

// In rising order of what it tells.
enum class Oom { unknown, none, node, job_limit };

constexpr auto names(Oom /*unused*/) { return std::array{"unknown", "none", "node", "job_limit"}; }

// One run of a job on this node. A requeue begins another.
struct Run {
    Uid uid{};
    Timestamp started;
    std::string array;  // "4700_11"
    std::uint32_t restarts = 0;
    std::optional<Bytes> allocated_memory;
    std::optional<std::uint64_t> allocated_cores;
    // What an earlier run left in the counters of a v2 directory.
    std::uint64_t inherited_oom_kills = 0;
    std::uint64_t inherited_limit_ooms = 0;
    std::optional<Bytes> inherited_peak;

    static void each_field(auto& run, auto visit) {
        visit("uid", run.uid);
        visit("started", run.started);
        visit("array", run.array);
        visit("restarts", run.restarts);
        visit("allocated_memory", run.allocated_memory);
        visit("allocated_cores", run.allocated_cores);
        visit("inherited_oom_kills", run.inherited_oom_kills);
        visit("inherited_limit_ooms", run.inherited_limit_ooms);
        visit("inherited_peak", run.inherited_peak);
    }
};

struct Step {
    std::string id;                    // "batch", "extern", "interactive", "0", "0+1"
    std::vector<Membership> cgroups;   // the step's directory in each hierarchy
    std::optional<Timestamp> forked;   // by then slurmstepd had forked all its tasks
    std::string gpus;                  // as in SLURM_JOB_GPUS
    std::optional<DeviceSet> devices;  // those of gres.conf that the cgroup of its slurmstepd allows
    std::optional<Pid> session;        // of the batch script
    // The extern step is told neither of these, and with PrologFlags=Contain it is the one that begins the run.
    std::string array;
    std::optional<std::uint32_t> restarts;
};

// These steps last as long as the job does, and so keep its directory on stock Slurm too.
inline bool is_lasting_step(std::string_view id) { return id == "batch" || id == "extern" || id == "interactive"; }

// A step's memory counters, read before Slurm removes its directory.
struct StepEnd {
    std::string step;
    Oom oom = Oom::unknown;
    std::optional<Bytes> peak;
    std::optional<Bytes> limit;
    std::optional<Bytes> cache;  // only with DryRun, where no hold keeps it in sight

    static void each_field(auto& end, auto visit) {
        visit("step", end.step);
        visit("oom", end.oom);
        visit("peak", end.peak);
        visit("limit", end.limit);
        visit("cache", end.cache);
    }
};

// What the plugin wrote down about a job.
struct Record {
    Run run;
    std::vector<std::string> sluids;  // of this run and of earlier ones
    std::vector<Step> steps;
    std::vector<StepEnd> ends;

    bool has_step(std::string_view id) const;
    bool has_lasting_step() const;
    // Nothing if no step has recorded them.
    std::optional<DeviceSet> allowed_devices() const;
    // How many different GPUs its steps were told of.
    std::size_t gpu_count() const;
};

// That the epilog of a job has begun.
struct EndedMark {
    Timestamp at;
    // When each socket that the job had then was made. Any other socket belongs to a later run.
    std::set<Time> sockets;
    std::optional<std::uint32_t> restarts;
    std::optional<Uid> uid;
    std::string user;
    std::string sluid;
    std::optional<Time> job_started;  // Slurm tells it from 23.02 on
    std::string gpus;
    std::optional<bool> follows_users_job;  // the user had a job end here at most KeepWarm before this one started

    static void each_field(auto& mark, auto visit) {
        visit("at", mark.at);
        visit("sockets", mark.sockets);
        visit("restarts", mark.restarts);
        visit("uid", mark.uid);
        visit("user", mark.user);
        visit("sluid", mark.sluid);
        visit("job_started", mark.job_started);
        visit("gpus", mark.gpus);
        visit("follows_users_job", mark.follows_users_job);
    }
};

std::string encode(const Run& run);
std::string encode(const Step& step);
std::string encode(const StepEnd& end);
std::string encode(const EndedMark& mark);
std::string encode_sluid(std::string_view sluid);

Step decode_step(const Entry& entry);

// Nothing unless the line of the run itself is whole.
std::optional<Record> decode_record(std::string_view text);
std::optional<EndedMark> decode_mark(std::string_view text);

// Reaching the limit is not an OOM, and an exit code says nothing: only a counted kill is.
Oom judge_oom(const MemoryEvents& events, const Run& run = {});

// How many steps, processes and the like are kept of a job that has more.
inline constexpr std::size_t kMostDetails = 16;

}  // namespace cgreap
