// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/slurm/log.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <syslog.h>
#include <unistd.h>

#include "common/sys/error.h"
#include "common/sys/time_text.h"

namespace cgreap {
namespace {

constexpr Bytes kLongestLogTail = mib(16);
constexpr std::size_t kMostLogLines = 50;

std::string read_log_from(const std::string& file, Bytes offset) {
    const Bytes size = size_of_log(file).value_or(Bytes{});
    if (offset > size) offset = {};
    if (offset == size) return "";
    const Bytes start = std::max(offset, size - kLongestLogTail);
    const Fd log(::open(file.c_str(), O_RDONLY | O_CLOEXEC));
    std::string text((size - start).count, '\0');
    const auto count = log ? ::pread(log.get(), text.data(), text.size(), static_cast<off_t>(start.count)) : -1;
    if (count < 0) throw SystemError(errno, "read", file);
    text.resize(static_cast<std::size_t>(count));
    return text;
}

}  // namespace

std::string log_time_prefix(Time time, std::string_view time_format) {
    const auto is = [&](std::string_view name) { return list_has(time_format, name); };
    if (is("short")) return fmt::format("[{}] ", format_time(time, "%b %d %T"));
    std::string text = format_time(time);
    if (!is("iso8601") && !is("rfc5424") && !is("rfc3339"))
        text += fmt::format(".{:03}", time.time_since_epoch().count() % 1000);
    if (is("rfc5424") || is("rfc5424_ms") || is("rfc3339")) text += format_time(time, "%z").insert(3, ":");
    return fmt::format("[{}] ", text);
}

void Log::write(std::string_view level, std::string_view message) {
    if (!fd_ && !file_.empty()) fd_ = Fd(::open(file_.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600));
    const std::string line =
        fmt::format("{}{}cgreap: {}\n", log_time_prefix(wall_clock(), time_format_), level, message);
    const bool written = fd_ && write_all(fd_.get(), line) == 0;
    if (written && !syslog_too_) return;
    ::openlog("cgreap", LOG_PID, LOG_DAEMON);
    ::syslog(level.starts_with("error") ? LOG_ERR : LOG_INFO, "%s", std::string(message).c_str());
}

std::optional<Bytes> size_of_log(const std::string& file) {
    struct stat status {};
    if (::stat(file.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
    return Bytes{static_cast<std::uint64_t>(status.st_size)};
}

std::string recent_log(const std::string& file) {
    return read_log_from(file + ".1", {}) + "\n" + read_log_from(file, {});
}

std::optional<JobId> job_that_slurm_gave_up_on(std::string_view line) {
    // "*** JOB 7 STEPD TERMINATED ON ...", or STEP 7.0, or EXTERN STEP FOR 7.
    const auto end = line.find(" STEPD TERMINATED ON ");
    if (end == std::string_view::npos || !contains(line, "NOT ENDING WITH SIGNALS")) return std::nullopt;
    const auto words = split(line.substr(0, end));
    if (words.empty()) return std::nullopt;
    const auto ids = split(words.back(), ".+=");
    const auto id = std::ranges::find_if(ids, [](auto piece) { return parse_number<JobId>(piece).has_value(); });
    return id == ids.end() ? std::nullopt : parse_number<JobId>(*id);
}

std::optional<JobId> last_job_that_slurm_gave_up_on(const std::string& file, Bytes offset) {
    std::optional<JobId> last;
    const std::string text = read_log_from(file, offset);
    for (const auto line : split(text, "\n")) {
        if (const auto job = job_that_slurm_gave_up_on(line)) last = job;
    }
    return last;
}

bool is_line_about(std::string_view line, std::string_view job) {
    if (const auto id = job_that_slurm_gave_up_on(line)) return to_string(*id) == job;
    auto message = trim(split_once(line, ']').second);
    if (message.starts_with("error: ")) message = trim(split_once(message, ':').second);
    if (!message.starts_with("cgreap: job=")) return false;
    return message.starts_with(fmt::format("cgreap: job={} ", job)) ||
           contains(message, fmt::format(" array={} ", job));
}

std::vector<std::string> lines_about(const std::string& file, std::string_view job) {
    std::vector<std::string> lines;
    const std::string text = recent_log(file);
    for (const auto line : split(text, "\n")) {
        if (!is_line_about(line, job)) continue;
        if (lines.size() == kMostLogLines) lines.erase(lines.begin());
        lines.emplace_back(line);
    }
    return lines;
}

}  // namespace cgreap
