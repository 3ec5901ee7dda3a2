// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <string>
#include <string_view>

#include "common/base/log_time.h"

namespace cgreap {

// The lines that name no host, or this one, are this node's.
struct ReadingHost {
    std::string host;
    std::string node;
};

enum class LineAuthor { other, cgreap, unclear };

// It is valid until the next line is read.
struct PrefixedLine {
    LineAuthor author = LineAuthor::other;
    std::string_view node;
    Time time;
    std::string_view message;
};

// Reads what clush, Slurm, syslog and the journal put before a message, for the lines of one file in order.
// Each part must stand in its place, so that "cgreap:" within another program's message counts for nothing.
class LogPrefixReader {
public:
    LogPrefixReader(ReadingHost here, Time now) : here_(std::move(here)), times_(now) {}

    PrefixedLine read(std::string_view line);

    // If there was text, and none of it in a known format: what it is, and how to get a log that can be read.
    std::optional<std::string> complaint_about_format() const;

private:
    enum class Place { start, plain_file, block_title, under_title, block };

    PrefixedLine read_slurms_format(std::string_view line, std::string_view host);
    PrefixedLine read_syslogs_format(std::string_view line, std::string_view host);
    PrefixedLine read_rfc_5424(std::string_view line, std::string_view host);
    void follow_clush_blocks(std::string_view line);
    std::string_view node_of(std::string_view host) const;

    ReadingHost here_;
    LogTimeReader times_;
    Place place_ = Place::start;
    std::string block_host_;
    std::string first_words_;  // the remarks of journalctl and the rules of clush do not count
    bool has_seen_known_format_ = false;
};

}  // namespace cgreap
