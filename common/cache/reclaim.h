// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/job/pass.h"

namespace cgreap {

// memory.stat has caught up with a change after this time.
inline constexpr Duration kStatsLag = 2500ms;

// Pages that stay dirty for this long, with none being written, are dirtied over and over by somebody else.
inline constexpr Duration kLongestDirtyWait = 10min;

// What is known of a dead job's memory once its tree is empty.
struct MemoryFacts {
    CgroupTraits traits;
    MemoryUsage usage;
    NodeMemory node;
    bool was_synced = false;  // every page that was dirty when the tree became empty has been written
    Duration waited{};
    Duration empty_for{};
    // If somebody wants the cache, when to ask again. It is slow, so it is called only when the plan depends on it.
    std::function<std::optional<Duration>()> wanted_for = [] { return std::nullopt; };
};

struct ReclaimPlan {
    bool may_reclaim = false;          // a reclaim would do no harm now
    Reason obstacle = Reason::none;    // why the cache, or a part of it, cannot be freed now
    bool waits = false;                // the directory stays until the obstacle has gone
    std::optional<Duration> retry_in;  // nothing if that time is not known
    bool is_slight = false;            // only a few pages are at stake
    bool sync_would_help = false;
};

// Says what a job waits for, and until when.
ReclaimPlan plan_reclaim(const MemoryFacts& facts);

// What decides whether a directory may wait.
struct AdmissionFacts {
    bool slurm_awaits_reclaim = false;
    bool is_in_hurry = false;       // Slurm, the next job or a person waits
    bool can_be_inherited = false;  // by a requeued run
    bool has_state = true;          // without StateDir, no follower hears of the job
    bool was_admitted = false;
    // These two read StateDir.
    std::function<bool()> has_place_among_kept = [] { return true; };
    std::function<std::size_t()> count_waiting_jobs = [] { return 0; };
};

// Why the directory may not wait as planned. Nothing if it may.
std::optional<Reason> refusal_to_wait(const ReclaimPlan& plan, const MemoryUsage& usage, const AdmissionFacts& facts);

// How many threads reclaim at once. Several CPUs are taken only where somebody waits for the memory.
unsigned count_writers(bool is_awaited, Bytes charged, unsigned cpus);

// The plan after admission, with the facts taken from the node. Notes in the outcome for whom a cache is kept.
ReclaimPlan plan_reclaim_for(const Pass& pass, const MemoryUsage& usage, bool was_synced = false);

// Frees a dead job's cache, or makes the job wait while that is wanted or is not safe to free.
PhaseResult reclaim_memory(Pass& pass);

// Reclaims the memory that no job's directory reaches any more. Throws, or stops, unless the node has no live job.
Bytes reclaim_stranded(Node& node);

// The backstop does that by itself, once a cache has been passed over and the node has had no job for KeepWarm.
bool is_backstop_wanted(Node& node);

// Returns when to call it again, if it has to wait. The end of a job or of a kept cache is another time to call it.
std::optional<Timestamp> run_backstop(Node& node);

}  // namespace cgreap
