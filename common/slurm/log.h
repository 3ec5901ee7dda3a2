// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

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

    void error(fmt::string_view pattern, const auto& first, const auto&... others) {
        error(fmt::vformat(pattern, fmt::make_format_args(first, others...)));
    }

    // A decision and its evidence, for Debug=yes.
    void debug(fmt::string_view pattern, const auto&... values) {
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

// What slurmd's log remembers. Only its last 16 MiB are read.

// Nothing if there is no such file.
std::optional<Bytes> size_of_log(const std::string& file);

// The log that was rotated last, and then the present one.
std::string recent_log(const std::string& file);

// The job of a line in which a slurmstepd says that it has given up on a task, just before it drains the node.
std::optional<JobId> job_that_slurm_gave_up_on(std::string_view line);
// That of the last such line after the offset. A file that is shorter than that has been rotated, and is read whole.
std::optional<JobId> last_job_that_slurm_gave_up_on(const std::string& file, Bytes offset);

// Whether the line is one of cgreap's about the job or array task, or says that Slurm gave up on it.
bool is_line_about(std::string_view line, std::string_view job);
// The last 50 of them in the recent log.
std::vector<std::string> lines_about(const std::string& file, std::string_view job);

}  // namespace cgreap
