// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <map>
#include <unordered_map>

#include "common/sys/entry.h"

namespace cgreap {

// These two keep a report's memory bounded, whatever the log has.
inline constexpr std::size_t kMostReportEntries = 50'000;
inline constexpr std::size_t kLongestReportName = 256;

inline std::string kept_name(std::string_view name) { return std::string(name.substr(0, kLongestReportName)); }

struct Figures {
    std::uint64_t jobs = 0;
    Bytes reclaimed;
    std::uint64_t killed_processes = 0;  // with the strays
    std::uint64_t removed_files = 0;
    std::uint64_t removed_ipc = 0;
    Bytes removed_size;
    Bytes shared_left;
    std::uint64_t oom_kills = 0;
    std::uint64_t node_oom_kills = 0;  // a part of those
    std::uint64_t failed_cleanups = 0;
    std::uint64_t stuck_jobs = 0;
    std::uint64_t drains = 0;
    Duration out_of_service{};

    bool operator==(const Figures&) const = default;
    CGREAP_FIELDS(jobs, reclaimed, killed_processes, removed_files, removed_ipc, removed_size, shared_left, oom_kills,
                  node_oom_kills, failed_cleanups, stuck_jobs, drains, out_of_service)
};

// Users' names are escaped as in the log.
struct FigureShares {
    using ByName = std::unordered_map<std::string, Figures>;

    Figures total;
    ByName users;
    ByName nodes;

    // A job that is known from another node counts for this node too, but not again for its user or the total.
    void add(std::string_view user, std::string_view node, Figures figures, bool is_known_job = false);
};

// What cgreap's lines add up to. Names are escaped as in the log.
struct LogSummary {
    using CauseAndMount = std::pair<std::string, std::string>;

    std::optional<Time> since;
    std::optional<Time> first_line;
    std::optional<Time> last_line;
    FigureShares all;
    std::map<CauseAndMount, FigureShares> stuck;
    std::map<std::string, FigureShares> drains;           // by reason
    FigureShares dry_run;                                 // what would have been done
    std::map<std::string, FigureShares> dry_run_folders;  // what would have been removed from each
    std::vector<std::string> still_drained;
    std::uint64_t untimed_drains = 0;
    std::uint64_t unreadable_lines = 0;
    bool is_approximate = false;  // the log had more than could be remembered
};

enum class MessageKind {
    detail,          // it has nothing to count
    job_finished,    // the last line of a run
    job_unfinished,  // the work so far, which a later line includes
    job_stuck,       // the same, for a stuck job
    stuck_task,
    dry_run,
    would_remove,  // one thing of a dry run
    late_removal,
    drain,
    drain_end,  // cgreap has lifted the drain, or left it to the admin
    admins_drain,
};

// The names point into the message, and are still escaped.
struct LogMessage {
    MessageKind kind = MessageKind::detail;
    std::string_view job;
    std::string_view user;
    std::string_view node;
    std::string_view cause;
    std::string_view mount;
    std::string_view reason;
    std::string_view name;  // of the thing that would be removed
    Figures work;
};

// Reads what follows "cgreap: " in a line of any release. Nothing if it is damaged.
std::optional<LogMessage> parse_log_message(std::string_view text);

}  // namespace cgreap
