// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "common/report/log_prefix.h"
#include "common/report/log_summary.h"
#include "common/report/outages.h"
#include "common/report/seen_keys.h"

namespace cgreap {

// Adds up cgreap's lines, which may come in any order and more than once.
class LogTally {
public:
    // A job takes two or three slots, so these tables hold a million jobs in 32 MiB.
    static constexpr std::size_t kUsualSlots = std::size_t{1} << 21U;

    LogTally(std::optional<Time> since, Time now, std::size_t slots = kUsualSlots)
        : now_(now), seen_(slots), summary_{.since = since} {}

    void add(const PrefixedLine& line, bool is_whole = true);
    LogSummary finish() &&;

private:
    struct UnfinishedJob {
        std::string job;
        std::string user;
        std::string node;
        Figures work;
    };

    struct StuckJob {
        std::string job;
        std::string user;
        std::string node;
        LogSummary::CauseAndMount place{"unknown", "unknown"};
        Time time;
    };

    bool is_in_period(Time time) const { return !summary_.since || time >= *summary_.since; }
    bool is_repeat(std::string_view node, const PrefixedLine& line);
    bool has_room(std::size_t entries);
    void add_job(const PrefixedLine& line, const LogMessage& message);
    void note_unfinished_job(Fingerprint key, const PrefixedLine& line, const LogMessage& message);
    void note_stuck_job(const PrefixedLine& line, const LogMessage& message);
    void note_node_event(const PrefixedLine& line, const LogMessage& message);
    void count_unfinished_jobs();
    void count_stuck_jobs();
    void count_outage(const Outage& outage);

    Time now_;
    SeenKeys seen_;
    LogSummary summary_;
    std::unordered_map<Fingerprint, UnfinishedJob> unfinished_jobs_;
    std::map<Fingerprint, StuckJob> stuck_jobs_;
    std::vector<NodeEvent> node_events_;
};

}  // namespace cgreap
