// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/job/node.h"

namespace cgreap {

// Where the cleanup of a job stands between two passes. It is stored in JOB.progress.
struct Progress {
    Outcome outcome;  // so far

    // These two are stored as the outcome's result and reason.
    bool is_stuck = false;
    Reason waits_for = Reason::none;

    std::optional<Timestamp> waiting_since;
    std::optional<Timestamp> overdue_since;
    std::optional<Timestamp> first_kill;
    std::optional<bool> in_stream;  // the job is one of a stream of its user's jobs
    bool counters_read = false;
    bool reclaim_tried = false;
    bool end_is_logged = false;
    // What the last search of the node's open files found of the job's cache, if the cache was kept after it.
    std::optional<Timestamp> open_files_searched;
    std::optional<Bytes> size_in_open_files;  // nothing if the search has failed
    std::vector<OpenFileCache> largest_open_files;

    static std::optional<Progress> from_lines(std::string_view text);

    CGREAP_FIELDS(in_stream, first_kill, waiting_since, overdue_since, counters_read, reclaim_tried, end_is_logged,
                  open_files_searched, size_in_open_files, largest_open_files)
};

std::string encode(const Progress& progress);

// A cleanup that has not begun, with what the record and the mark say of the job.
Progress new_progress(Node& node, const Job& job);

// The stored progress, unless a later run of the job has begun.
std::optional<Progress> current_progress(const Node& node, const Job& job);

// The outcomes so far of all the cleanups that are stored.
std::vector<Outcome> unfinished_outcomes(const Node& node);

// Those, after the outcomes of the jobs that the history has.
std::vector<Outcome> remembered_outcomes(Node& node);
// What is stuck for the log is stuck for check, the metrics and Drain too.
bool is_stuck(Node& node, const Job& job);

// Puts the peak, the limit and the OOM verdict into an outcome, from the job's directory and what its steps recorded.
void take_counters(Outcome& outcome, CgroupTraits traits, const MemoryEvents& events, const Record* record);

}  // namespace cgreap
