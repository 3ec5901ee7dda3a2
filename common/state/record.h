// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/proc/cgroup_path.h"
#include "common/state/store.h"

namespace cgreap {

// In rising order of what it tells.
CGREAP_NAMED_ENUM(Oom, unknown, none, node, job_limit)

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
    std::optional<bool> stepds_have_claims;  // each of its slurmstepds shows in stepds.lock
    std::optional<bool> follows_ended_run;

    CGREAP_FIELDS(uid, started, array, restarts, follows_ended_run, allocated_memory, allocated_cores,
                  inherited_oom_kills, inherited_limit_ooms, inherited_peak, stepds_have_claims)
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

    CGREAP_FIELDS(step, oom, peak, limit, cache)
};

// What the plugin wrote down about a job.
struct Record {
    Run run;
    std::vector<std::string> sluids;  // of this run and of earlier ones
    std::vector<Step> steps;
    std::vector<StepEnd> ends;

    bool has_step(std::string_view id) const;
    bool has_lasting_step() const;

    // Nothing unless the line of the run itself is whole.
    static std::optional<Record> from_lines(std::string_view text);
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

    CGREAP_FIELDS(at, sockets, restarts, uid, user, sluid, job_started, gpus, follows_users_job)
};

inline std::string encode(const Run& run) { return to_entry("run", run).encode(); }
inline std::string encode(const StepEnd& end) { return to_entry("step_end", end).encode(); }
std::string encode(const Step& step);
std::string encode_sluid(std::string_view sluid);

Step decode_step(const Entry& entry);

// Reaching the limit is not an OOM, and an exit code says nothing: only a counted kill is.
Oom judge_oom(std::optional<std::uint64_t> kills, std::uint64_t limit_ooms, const Run& run = {});

// Calls `decide` with what is stored. If it returns a run, that run replaces the record.
// In any case the mark is gone afterwards, since a step is starting.
using RunDecision = std::function<std::optional<Run>(const std::optional<Record>&, const std::optional<EndedMark>&)>;
void note_starting_step(const Store& state, JobId job, const RunDecision& decide);

// Adds lines to a record. Routine ones are dropped once it is long.
enum class Weight { routine, essential };
void extend_record(const Store& state, JobId job, std::string_view lines, Weight weight);

}  // namespace cgreap
