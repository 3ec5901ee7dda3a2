// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/error.h"
#include "common/node/finding.h"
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
    int foreground_pipe = -1;  // from the plugin

    // The long names of the flags that were given and that only some commands take.
    std::vector<std::string> particular_flags;
};

Options parse_options(int argc, char** argv);

}  // namespace cgreap
