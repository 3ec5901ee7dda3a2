// SPDX-License-Identifier: GPL-2.0-or-later
#include <cerrno>
#include <limits>

#include "common/base/format.h"
#include "common/base/text.h"
#include "common/report/log_files.h"
#include "common/report/log_tally.h"
#include "common/sys/host.h"
#include "epilog/commands/command.h"
#include "epilog/render/log_summary.h"
#include "epilog/render/output.h"

namespace cgreap {
namespace {

std::optional<Time> start_of_period(const Options& options, Time now) {
    if (!options.since) return std::nullopt;
    const auto since = parse_since(*options.since, now);
    if (since) return since;
    throw UsageError(
        fmt::format("--since takes a time such as 12h, 30d or 2026-01-31, not \"{}\"", excerpt(*options.since)));
}

// Whoever can read the log may be unable to read the settings. But a setting on the command line must be right.
Settings settings_for_report(const Invocation& invocation) {
    const bool is_given = !invocation.settings_file.empty() || !invocation.overrides.empty();
    return is_given ? load_config(invocation).settings : load_usable_config(invocation).settings;
}

std::vector<std::string> files_of_slurmds_log(const std::string& log) {
    if (log.empty())
        throw Error("no SlurmdLogFile is set; name a file, or run journalctl -t cgreap -o short-iso | cgreap report -");
    auto files = log_with_rotated_files(log);
    if (files.empty()) throw SystemError(ENOENT, "read", log);
    return files;
}

int run_report(const Options& options) {
    const Time now = wall_clock();
    LogTally tally(start_of_period(options, now), now);
    const Settings settings = settings_for_report(options.invocation);
    const ReadingHost here{short_host_name(), settings.node_name};
    const auto files = options.operands.empty() ? files_of_slurmds_log(settings.log_file) : options.operands;

    std::vector<std::string> read_files;
    for (const auto& file : files) {
        if (has_other_compression(file)) {
            warn(fmt::format("{} is left out; unpack it into cgreap report -", escape(file)));
            continue;
        }
        LogPrefixReader prefixes(here, now);
        const auto add = [&](std::string_view line, bool is_whole) { tally.add(prefixes.read(line), is_whole); };
        // One damaged rotated file should not hide the others. A file that was named, and the log itself, must be read.
        const bool is_rotated = options.operands.empty() && file != settings.log_file;
        const auto error = failure_of([&] {
            for_each_log_line(file, add);
            if (const auto complaint = prefixes.complaint_about_format())
                throw Error(fmt::format("{} {}", file == "-" ? "standard input" : escape(file), *complaint));
        });
        const bool leaves_nothing = read_files.empty() && file == files.back();
        if (error && (!is_rotated || leaves_nothing)) throw Error(*error);
        error ? warn(*error) : read_files.push_back(file);
    }

    const LogSummary summary = std::move(tally).finish();
    options.json ? print_log_summary_json(summary, read_files, here.node) : print_log_summary_text(summary, options);
    return read_files.size() == files.size() ? kAllWell : kFoundTrouble;
}

}  // namespace

const Command kReportCommand{
    .name = "report",
    .summary = "add up what cgreap has done, by user, cause and node",
    .help = R"(Usage: cgreap report [--since TIME] [FILE...]

Adds up cgreap's log lines. Without FILE it reads slurmd's log and its rotated files.
A FILE may be in the format of slurmd, syslog, journalctl -o short-iso or clush, and may be gzipped
if its name ends in .gz. "-" is standard input.

      --since TIME  count only from then on: 90m, 12h, 30d, 2w, 2026-01-31 or 2026-01-31T08:00:00

Exits with 0 when every file was read, 1 when a file was left out, 2 when it could not run.
)",
    .flags = "since",
    .most_operands = std::numeric_limits<std::size_t>::max(),
    .needs_root = false,
    .run = run_report,
};

}  // namespace cgreap
