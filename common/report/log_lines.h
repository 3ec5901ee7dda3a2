// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <functional>
#include <vector>

#include "common/sys/time_text.h"

namespace cgreap {

// Those that exist of a log and of its rotated files, such as LOG.1, LOG.2.gz and LOG-20260131.gz.
std::vector<std::string> log_with_rotated_files(const std::string& log);

// Whether the name says that a program other than gzip has compressed the file.
bool has_other_compression(std::string_view path);

// A line has no CR or LF at its end. Of a line of 64 KiB or more only the start is given.
using LogLineVisitor = std::function<void(std::string_view line, bool is_whole)>;

// "-" is standard input, and a name that ends in ".gz" is read through gzip.
void for_each_log_line(const std::string& path, const LogLineVisitor& visit);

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
