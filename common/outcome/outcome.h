// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/outcome/leftover.h"
#include "common/outcome/memory_holder.h"
#include "common/proc/stuck_task.h"
#include "common/record/record.h"

namespace cgreap {

enum class Result {
    waiting,   // dead, and to be tried again
    stuck,     // dead, and a task has survived SIGKILL for longer than Timeout
    removed,   // seen to be gone
    clean,     // there was no directory
    kept,      // it has processes, and Kill=no
    requeued,  // a new run has the directory now
    dry_run,
    failed,
};

constexpr auto names(Result /*unused*/) {
    return std::array{"waiting", "stuck", "removed", "clean", "kept", "requeued", "dry_run", "failed"};
}

// What a job waits for, or why its cache was not reclaimed.
enum class Reason {
    none,
    tasks,
    slurmstepd,
    slurm_lock,
    busy,
    writeback,
    statistics,
    shared_cache,
    shared_memory,
    no_room,
    no_state,
    reclaim,
    swap,
    other_worker,
    controller,
    leftovers
};

constexpr auto names(Reason /*unused*/) {
    return std::array{"none",       "tasks",        "slurmstepd",    "slurm_lock", "busy",     "writeback",
                      "statistics", "shared_cache", "shared_memory", "no_room",    "no_state", "reclaim",
                      "swap",       "other_worker", "controller",    "leftovers"};
}

// For whom a dead job's cache is kept.
enum class KeptFor { stream, mapped_files, open_files, unreadable_files, running_jobs };
constexpr auto names(KeptFor /*unused*/) {
    return std::array{"stream", "mapped_files", "open_files", "unreadable_files", "running_jobs"};
}

// What has become of a job's cgroups. It is logged and shown, and no cleanup takes its next step from it.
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
    static void each_field(auto& outcome, auto visit) {
        visit("job", outcome.job);
        visit("array", outcome.array);
        visit("uid", outcome.uid);
        visit("user", outcome.user);
        visit("result", outcome.result);
        visit("reason", outcome.reason);
        visit("error", outcome.error);
        visit("lock_holder", outcome.lock_holder);
        visit("restarts", outcome.restarts);
        visit("run_started", outcome.run_started);
        visit("kept_for", outcome.kept_for);
        visit("awaits_next_job", outcome.awaits_next_job);
        visit("awaits_last_pages", outcome.awaits_last_pages);
        visit("began", outcome.began);
        visit("updated", outcome.updated);
        visit("emptied", outcome.emptied);
        visit("dirs", outcome.dirs);
        visit("killed", outcome.killed);
        visit("survivors", outcome.survivors);
        visit("reclaimed", outcome.reclaimed);
        visit("left", outcome.left);
        visit("shared", outcome.shared);
        visit("peak", outcome.peak);
        visit("limit", outcome.limit);
        visit("oom", outcome.oom);
        visit("oom_step", outcome.oom_step);
        visit("steps", outcome.step_count);
    }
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
    void add(const Totals& other);

    static void each_field(auto& totals, auto visit) {
        visit("jobs_reaped", totals.jobs_reaped);
        visit("processes_killed", totals.processes_killed);
        visit("reclaimed", totals.reclaimed);
        visit("left", totals.left);
        visit("ooms_at_job_limit", totals.ooms_at_job_limit);
        visit("ooms_by_node", totals.ooms_by_node);
        visit("removed_files", totals.removed_files);
        visit("killed_strays", totals.killed_strays);
        visit("drains", totals.drains);
        visit("resumes", totals.resumes);
    }
};

std::string encode(const Outcome& outcome);
// The entries that follow an outcome's first one.
std::string encode_details(const Outcome& outcome);
std::vector<Outcome> decode_outcomes(std::string_view text);

}  // namespace cgreap
