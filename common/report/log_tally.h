// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <initializer_list>

#include "common/report/log_lines.h"
#include "common/report/log_summary.h"

namespace cgreap {

enum class Fingerprint : std::uint64_t {};

Fingerprint fingerprint_of(std::initializer_list<std::string_view> parts);

// Remembers keys, and the variants of each, in two tables of a bounded size. When both are full, the older is dropped.
class SeenKeys {
public:
    struct Seen {
        bool this_variant = false;
        bool other_variant = false;

        bool any() const { return this_variant || other_variant; }
    };

    // The slots of each table are a power of two, and take eight bytes each.
    explicit SeenKeys(std::size_t most_slots);

    Seen find(Fingerprint key, std::uint16_t variant = 0) const;
    // Says what was known before.
    Seen add(Fingerprint key, std::uint16_t variant = 0);
    bool has_forgotten() const { return has_forgotten_; }

private:
    void grow();
    void drop_older_table();

    std::size_t most_slots_;
    std::vector<std::uint64_t> newer_;
    std::vector<std::uint64_t> older_;
    std::size_t used_ = 0;
    bool has_forgotten_ = false;
};

// A line about a drain, or about a stuck job that may have led to one.
struct NodeEvent {
    MessageKind kind = MessageKind::detail;
    std::string node;
    Time time;
    std::string reason;
    std::string user;
};

struct Outage {
    std::string node;
    std::string reason;
    std::string user;  // whose job was stuck
    std::optional<Time> began;
    std::optional<Time> ended;
};

// Pairs each drain with its end. The events may be in any order.
std::vector<Outage> find_outages(std::vector<NodeEvent> events);

// Adds up cgreap's lines, which may come in any order and more than once.
class LogTally {
public:
    // A job takes two or three slots, so these tables hold a million jobs in 32 MiB.
    static constexpr std::size_t kUsualSlots = std::size_t{1} << 21U;

    LogTally(std::optional<Time> since, Time now, std::size_t slots = kUsualSlots)
        : now_(now), seen_(slots), summary_{.since = since} {}

    void add(const PrefixedLine& line, bool is_whole = true);
    // Leaves out the lines of all other users. The name is escaped as in the log.
    void count_only(std::string user) { only_user_ = std::move(user); }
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
    bool is_wanted(std::string_view user) const { return !only_user_ || user == *only_user_; }
    void add_dry_run(const PrefixedLine& line, const LogMessage& message);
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
    std::optional<std::string> only_user_;
    SeenKeys seen_;
    LogSummary summary_;
    std::unordered_map<Fingerprint, UnfinishedJob> unfinished_jobs_;
    std::map<Fingerprint, StuckJob> stuck_jobs_;
    std::vector<NodeEvent> node_events_;
};

}  // namespace cgreap
