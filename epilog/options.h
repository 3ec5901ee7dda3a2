// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/job/finding.h"
#include "common/settings/config.h"

namespace cgreap {

// A command line that makes no sense.
class UsageError : public Error {
public:
    using Error::Error;
};

struct Options {
    std::vector<std::string> operands;
    Invocation invocation;
    bool help = false;
    bool version = false;
    bool json = false;
    bool parsable = false;
    bool no_header = false;
    bool verbose = false;
    bool dry_run = false;
    bool stranded = false;
    bool follow = false;
    bool fix = false;
    bool uninstall = false;
    std::vector<std::string> jobs;
    std::set<FindingKind> only_kinds;
    std::set<FindingKind> ignored_kinds;
    std::optional<std::string> since;
    std::optional<std::string> older_than;
    std::optional<std::string> user;
    std::optional<int> handover_pipe;  // from the plugin

    // The long names of the flags that were given and that only some commands take.
    std::vector<std::string> particular_flags;
};

Options parse_options(int argc, char** argv);
// That of --user. Throws if there is no such user.
std::optional<Uid> uid_of_option(const Options& options);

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
extern const Command kCleanCommand;
extern const Command kReleaseCommand;
extern const Command kWhyCommand;
extern const Command kCheckCommand;
extern const Command kGresCommand;
extern const Command kReportCommand;
extern const Command kDoctorCommand;

// cgreap starts these itself, so the overview leaves them out.
extern const Command kSendOutcomesCommand;
extern const Command kPluginSettingsCommand;
// Reached by the binary's other names.
extern const Command kPrologCommand;
extern const Command kEpilogCommand;
extern const Command kHealthCommand;
extern const Command kUnkillableCommand;

// `cgreap sweep --follow`
void run_follower(const Invocation& invocation);

}  // namespace cgreap
