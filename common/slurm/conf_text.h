// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/sys/sources.h"

namespace cgreap {

// The syntax that slurm.conf and its siblings share.

inline constexpr Bytes kLargestConf = mib(16);
inline constexpr int kDeepestInclude = 16;
inline constexpr std::size_t kMostConfFiles = 4096;

struct ConfLine {
    std::string text;  // trimmed, without its comment, and joined with its continuation lines
    std::string file;
    std::size_t number = 0;
};

// "FILE:LINE"
std::string place_of(const ConfLine& line);

struct Assignment {
    std::string key;
    std::string value;
    bool has_value = false;  // false for a word without "="
};

// The lines that say something. Throws if the bytes are not text.
std::vector<ConfLine> parse_conf_lines(std::string_view text, const std::string& file);

// Key=Value pairs. Blanks may surround the "=", and a value may be in double quotes.
std::vector<Assignment> parse_assignments(std::string_view line);

// A file's lines with those of the files it includes. A missing file has none.
std::vector<ConfLine> read_conf_lines(const std::string& path, Sources& sources);

}  // namespace cgreap
