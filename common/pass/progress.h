// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/node/node.h"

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

    static void each_field(auto& progress, auto visit) {
        Outcome::each_field(progress.outcome, visit);
        visit("in_stream", progress.in_stream);
        visit("first_kill", progress.first_kill);
        visit("waiting_since", progress.waiting_since);
        visit("overdue_since", progress.overdue_since);
        visit("counters_read", progress.counters_read);
        visit("reclaim_tried", progress.reclaim_tried);
        visit("end_is_logged", progress.end_is_logged);
        visit("open_files_searched", progress.open_files_searched);
        visit("size_in_open_files", progress.size_in_open_files);
        visit("largest_open_files", progress.largest_open_files);
    }
};

std::string encode(const Progress& progress);
std::optional<Progress> decode_progress(std::string_view text);

// A cleanup that has not begun, with what the record and the mark say of the job.
Progress new_progress(Node& node, const Job& job);

// The stored progress, unless a later run of the job has begun.
std::optional<Progress> current_progress(const Node& node, const Job& job);

// The outcomes so far of all the cleanups that are stored.
std::vector<Outcome> unfinished_outcomes(const Node& node);

// What is stuck for the log is stuck for check, the metrics and Drain too.
bool is_stuck(Node& node, const Job& job);

}  // namespace cgreap
