// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <string_view>

#include "epilog/options.h"

namespace cgreap {

// Exit statuses, but for `check`, which has Nagios's.
inline constexpr int kAllWell = 0;
inline constexpr int kFoundTrouble = 1;
inline constexpr int kCouldNotRun = 2;

struct Command {
    std::string_view name;
    std::string_view summary;
    std::string_view help;
    std::string_view flags;  // those that only some commands take, by their long names
    std::size_t most_operands = 0;
    bool needs_root = true;
    int failure_status = kCouldNotRun;
    int (*run)(const Options& options) = nullptr;
};

extern const Command kStatusCommand;
extern const Command kSweepCommand;
extern const Command kReleaseCommand;
extern const Command kWhyCommand;
extern const Command kCheckCommand;
extern const Command kGresCommand;
extern const Command kReportCommand;
extern const Command kDoctorCommand;

// cgreap starts these itself, so the overview leaves them out.
extern const Command kSendOutcomesCommand;
// Reached by the binary's other names.
extern const Command kPrologCommand;
extern const Command kEpilogCommand;
extern const Command kHealthCommand;
extern const Command kUnkillableCommand;

// `cgreap sweep --follow`
void run_follower(const Invocation& invocation);

}  // namespace cgreap
