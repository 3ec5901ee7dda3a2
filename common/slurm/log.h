// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <string>
#include <string_view>

#include "common/base/clock.h"
#include "common/base/format.h"
#include "common/sys/fd.h"

namespace cgreap {

// "[TIME] " as Slurm writes it for a LogTimeFormat.
std::string log_time_prefix(Time time, std::string_view time_format);

// slurmd's log, or syslog where there is none. Trouble with the log never stops the work.
class Log {
public:
    Log(std::string file, std::string time_format, bool syslog_too, bool debug)
        : file_(std::move(file)), time_format_(std::move(time_format)), syslog_too_(syslog_too), debug_(debug) {}

    void info(std::string_view message) { write("", message); }
    void error(std::string_view message) { write("error: ", message); }

    // A decision and its evidence, for Debug=yes.
    template <class... Values>
    void debug(fmt::string_view pattern, const Values&... values) {
        if (debug_) write("debug: ", fmt::vformat(pattern, fmt::make_format_args(values...)));
    }

private:
    void write(std::string_view level, std::string_view message);

    std::string file_;
    std::string time_format_;
    bool syslog_too_;
    bool debug_;
    Fd fd_;
};

}  // namespace cgreap
