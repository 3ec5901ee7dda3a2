// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/job_output/oom_victim.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "common/base/format.h"
#include "common/base/text.h"
#include "common/proc/mounts.h"
#include "common/sys/fd.h"

namespace cgreap {
namespace {

constexpr std::string_view kKillLine = ";oom-kill:";
constexpr std::string_view kSizeLine = "Killed process ";

// Takes the last ",KEY=VALUE" off the line. A command can have anything in it, so the line is read from its end.
std::string_view take_last_field(std::string_view& line, std::string_view key) {
    const auto at = line.rfind(key);
    if (at == std::string_view::npos) return {};
    const std::string_view value = line.substr(at + key.size());
    line = line.substr(0, at);
    return value;
}

// "oom-kill:constraint=...,task_memcg=PATH,task=COMMAND,pid=PID,uid=UID"
std::optional<OomVictim> parse_kill_line(std::string_view line, std::string_view cgroup, Uid uid) {
    const auto its_uid = parse_number<Uid>(take_last_field(line, ",uid="));
    const auto pid = parse_number<Pid>(take_last_field(line, ",pid="));
    const std::string_view command = take_last_field(line, ",task=");
    const std::string_view its_cgroup = take_last_field(line, ",task_memcg=");
    if (its_uid != uid || !pid || cgroup.empty() || !is_within(its_cgroup, cgroup)) return std::nullopt;
    return OomVictim{*pid, unescape(command)};
}

// "Killed process PID (COMMAND) total-vm:NkB, anon-rss:NkB, ..."
std::optional<Bytes> parse_size_line(std::string_view line) {
    const auto kibibytes = parse_number<std::uint64_t>(split_once(take_last_field(line, " anon-rss:"), 'k').first);
    return kibibytes ? std::optional(kib(*kibibytes)) : std::nullopt;
}

}  // namespace

std::optional<OomVictim> find_oom_victim(std::string_view kernel_log, std::string_view cgroup, Uid uid) {
    std::optional<OomVictim> last;
    for (const auto line : split(kernel_log, "\n")) {
        if (auto victim = contains(line, kKillLine) ? parse_kill_line(line, cgroup, uid) : std::nullopt) {
            last = std::move(victim);
        } else if (last && !last->own_memory && contains(line, fmt::format("{}{} (", kSizeLine, last->pid))) {
            last->own_memory = parse_size_line(line);
        }
    }
    return last;
}

std::string read_kernel_log_of_kills() {
    const Fd log(::open("/dev/kmsg", O_RDONLY | O_NONBLOCK | O_CLOEXEC));
    std::array<char, 8192> buffer{};
    std::string lines;
    while (true) {
        // Each read gives one record. EPIPE says that some were overwritten meanwhile.
        const auto length = ::read(log.get(), buffer.data(), buffer.size());
        if (length < 0 && errno == EPIPE) continue;
        if (length <= 0) return lines;
        const std::string_view record(buffer.data(), static_cast<std::size_t>(length));
        if (contains(record, kKillLine) || contains(record, kSizeLine)) lines += record;
    }
}

}  // namespace cgreap
