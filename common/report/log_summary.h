// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/report/figures.h"

namespace cgreap {

// What cgreap's lines add up to. Names are escaped as in the log.
struct LogSummary {
    using CauseAndMount = std::pair<std::string, std::string>;

    std::optional<Time> since;
    std::optional<Time> first_line;
    std::optional<Time> last_line;
    FigureShares all;
    std::map<CauseAndMount, FigureShares> stuck;
    std::map<std::string, FigureShares> drains;  // by reason
    std::vector<std::string> still_drained;
    std::uint64_t untimed_drains = 0;
    std::uint64_t dry_run_jobs = 0;
    std::uint64_t unreadable_lines = 0;
    bool is_approximate = false;  // the log had more than could be remembered
};

}  // namespace cgreap
