// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace cgreap {

// Those that exist of a log and of its rotated files, such as LOG.1, LOG.2.gz and LOG-20260131.gz.
std::vector<std::string> log_with_rotated_files(const std::string& log);

// Whether the name says that a program other than gzip has compressed the file.
bool has_other_compression(std::string_view path);

// A line has no CR or LF at its end. Of a line of 64 KiB or more only the start is given.
using LogLineVisitor = std::function<void(std::string_view line, bool is_whole)>;

// "-" is standard input, and a name that ends in ".gz" is read through gzip.
void for_each_log_line(const std::string& path, const LogLineVisitor& visit);

}  // namespace cgreap
