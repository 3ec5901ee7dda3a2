// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/slurm/log.h"

#include <fcntl.h>
#include <syslog.h>

#include "common/base/format.h"
#include "common/base/text.h"

namespace cgreap {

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

}  // namespace cgreap
