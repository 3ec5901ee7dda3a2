// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/proc/process.h"
#include "common/proc/stuck_task.h"
#include "common/state/leftover.h"
#include "common/state/record.h"

namespace cgreap {

// Each byte of the node's memory is in one of these.
CGREAP_NAMED_ENUM(MemoryPart,
                  running_jobs,  // without their page cache
                  kept_caches, ended_jobs, tmpfs, huge_pages, services, kernel, unexplained,
                  cache,  // all else that the kernel would give back
                  free)

struct MemoryHolder {
    MemoryPart part = MemoryPart::unexplained;
    std::string name;  // "job 7", a unit, a container or a mount, not escaped; empty for the rest of the part
    Bytes size;

    CGREAP_FIELDS(part, name, size)
};

CGREAP_NAMED_ENUM(Result,
                  waiting,   // dead, and to be tried again
                  stuck,     // dead, and a task has survived SIGKILL for longer than Timeout
                  removed,   // seen to be gone
                  clean,     // there was no directory
                  kept,      // it has processes, and Kill=no
                  requeued,  // a new run has the directory now
                  dry_run, failed)

// What a job waits for, or why its cache was not reclaimed.
CGREAP_NAMED_ENUM(Reason, none, tasks, slurmstepd, slurm_lock, busy, writeback, statistics, shared_cache, shared_memory,
                  no_room, no_state, reclaim, swap, other_worker, controller, leftovers)

// For whom a dead job's cache is kept.
CGREAP_NAMED_ENUM(KeptFor, stream, mapped_files, open_files, unreadable_files, running_jobs)

// What has become of a job's cgroups, as it is logged and shown. A later pass also goes by three of its fields:
// it counts its waits from `began` and `emptied`, and `leftovers` says which part of that work is done.
struct Outcome {
    std::string job;  // the id, or the SLUID where no id is known
    std::string array;
    std::optional<Uid> uid;
    std::string user;

    Result result = Result::waiting;
    Reason reason = Reason::none;
    std::string error;
    std::string lock_holder;  // "PID:COMMAND" of the process whose lock the job waits for
    std::optional<std::uint32_t> restarts;

    std::optional<Timestamp> run_started;
    std::optional<KeptFor> kept_for;
    bool awaits_next_job = false;    // the cache is kept for a stream of which no job runs now
    bool awaits_last_pages = false;  // it waits only so that a few unwritten pages will not pin its cgroups
    Timestamp began;
    Timestamp updated;
    std::optional<Timestamp> emptied;  // when the tree was first seen without a task

    std::uint64_t dirs = 0;
    std::uint64_t killed = 0;                // all that were sent SIGKILL
    std::optional<std::uint64_t> survivors;  // those of them that still live
    Bytes reclaimed;
    Bytes left;
    Bytes shared;  // the part of `left` that is shared memory
    std::optional<Bytes> peak;
    std::optional<Bytes> limit;
    Oom oom = Oom::unknown;
    std::string oom_step;

    // The first kMostDetails of each.
    std::vector<Step> steps;
    std::vector<Process> victims;
    std::vector<StuckTask> stuck_tasks;
    std::vector<MemoryHolder> memory_holders;  // the largest at its end, after a kill by the node-wide OOM killer
    std::uint64_t step_count = 0;
    std::optional<LeftoverCounts> leftovers;  // nothing until they have been looked for
    std::vector<Leftover> would_go;           // of a dry run, and not stored

    std::uint64_t tasks_ended() const { return killed - std::min(killed, survivors.value_or(0)); }
    bool is_finished() const { return result == Result::removed || result == Result::clean; }
    bool keeps_cache() const { return result == Result::waiting && reason == Reason::shared_cache; }
    bool is_waiting() const { return result == Result::waiting || result == Result::stuck; }

    static std::optional<Outcome> from_lines(std::string_view text);
    CGREAP_FIELDS(job, array, uid, user, result, reason, error, lock_holder, restarts, run_started, kept_for,
                  awaits_next_job, awaits_last_pages, began, updated, emptied, dirs, killed, survivors, reclaimed, left,
                  shared, peak, limit, oom, oom_step)
};

// Totals since StateDir was made, for the metrics.
struct Totals {
    std::uint64_t jobs_reaped = 0;
    std::uint64_t processes_killed = 0;
    Bytes reclaimed;
    Bytes left;
    std::uint64_t ooms_at_job_limit = 0;
    std::uint64_t ooms_by_node = 0;
    std::uint64_t removed_files = 0;
    std::uint64_t killed_strays = 0;
    std::uint64_t drains = 0;
    std::uint64_t resumes = 0;

    static Totals of(const Outcome& outcome);

    CGREAP_FIELDS(jobs_reaped, processes_killed, reclaimed, left, ooms_at_job_limit, ooms_by_node, removed_files,
                  killed_strays, drains, resumes)
};

// The first line has the outcome's fields, and perhaps others.
std::string encode(const Outcome& outcome, Entry first_line);
inline std::string encode(const Outcome& outcome) { return encode(outcome, to_entry("outcome", outcome)); }
std::vector<Outcome> decode_outcomes(std::string_view text);

}  // namespace cgreap
