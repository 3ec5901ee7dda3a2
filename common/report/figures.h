// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>

#include "common/base/bytes.h"
#include "common/base/clock.h"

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
    std::uint64_t oom_kills = 0;
    std::uint64_t stuck_jobs = 0;
    std::uint64_t drains = 0;
    Duration out_of_service{};

    bool operator==(const Figures&) const = default;
    void add(const Figures& other);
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

}  // namespace cgreap
