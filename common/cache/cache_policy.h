// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/job/node.h"

namespace cgreap {

// Whether a dead job's cache is wanted. Stock Slurm keeps every cache, so keeping one is never worse than that.

// Other processes may use this much of a job's cache without keeping it. A job is often the first to read a program
// or a library, and a few megabytes are quick to read again.
inline constexpr Bytes kIncidentallyShared = mib(4);

struct CacheFacts {
    MemoryUsage usage;
    bool in_stream = false;
    bool user_has_other_job = false;
    bool another_user_has_whole_node = false;
    bool node_has_job = false;
    Duration since_users_last_job{};
    Duration waited{};
    // These two are slow, so they are called only when the verdict depends on them.
    std::function<bool()> has_place_among_kept = [] { return true; };
    std::function<std::optional<Bytes>()> in_open_files = [] { return Bytes{}; };
};

struct WantedCache {
    KeptFor kept_for = KeptFor::stream;
    std::optional<Duration> ends_in;  // by itself, if nothing else changes
};

// Nothing if the cache may be reclaimed now.
std::optional<WantedCache> judge_cache(const CacheFacts& facts, const Settings& settings);

// The first job of a stream holds the data that all share, and later ones mostly their own output. So the places go
// to the eight oldest, with each user's first job before anybody's second, and to the eight largest.
bool has_place_among_kept(const Outcome& job, std::span<const Outcome> others);

// When a user last had a job end here.
struct LastJobEnd {
    std::optional<Timestamp> last_job_end;

    CGREAP_FIELDS(last_job_end)
};

std::optional<Timestamp> last_job_end(const Node& node, const FileKey& user);
std::optional<Timestamp> last_end_of_any_job(const Node& node);

// Notes a job's end before its mark is written, so that the follower never finds the user without a job or an end.
void note_place_in_stream(Node& node, const Job& job, EndedMark& mark);

}  // namespace cgreap
