// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/job_output/oom_victim.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "common/base/format.h"
#include "common/base/text.h"
#include "common/proc/mounts.h"

namespace cgreap {
namespace {

constexpr std::string_view kFirstLine = " invoked oom-killer: ";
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

// The report has the lines of memory.stat, in one record or each in its own. On v1 the total comes later, and counts.
std::optional<Bytes> parse_shared_memory(std::string_view record) {
    if (!contains(record, "shmem ")) return std::nullopt;
    const std::string lines = unescape(split_once(record, ';').second);
    auto count = keyed_number(lines, "total_shmem");
    if (!count) count = keyed_number(lines, "shmem");
    return count ? std::optional(Bytes{*count}) : std::nullopt;
}

}  // namespace

void OomReportReader::add(std::string_view record) {
    if (record.ends_with('\n')) record.remove_suffix(1);
    if (contains(record, kFirstLine)) {
        shared_memory_.reset();
    } else if (contains(record, kKillLine)) {
        auto victim = parse_kill_line(record, cgroup_, uid_);
        if (!victim) return;
        victim->shared_memory = shared_memory_;
        last_victim_ = std::move(victim);
    } else if (contains(record, kSizeLine)) {
        const bool is_of_victim = last_victim_ && contains(record, fmt::format("{}{} (", kSizeLine, last_victim_->pid));
        if (is_of_victim && !last_victim_->own_memory) last_victim_->own_memory = parse_size_line(record);
    } else if (const auto shared = parse_shared_memory(record)) {
        shared_memory_ = shared;
    }
}

Fd watch_kernel_log() {
    Fd log(::open("/dev/kmsg", O_RDONLY | O_NONBLOCK | O_CLOEXEC));
    ::lseek(log.get(), 0, SEEK_END);
    return log;
}

std::optional<OomVictim> find_oom_victim(const Fd& kernel_log, std::string cgroup, Uid uid) {
    OomReportReader reader(std::move(cgroup), uid);
    std::array<char, 8192> buffer;  // NOLINT(cppcoreguidelines-pro-type-member-init): read fills it
    while (true) {
        // Each read gives one record. EPIPE says that some were overwritten meanwhile.
        const auto length = ::read(kernel_log.get(), buffer.data(), buffer.size());
        if (length < 0 && errno == EPIPE) continue;
        if (length <= 0) return reader.last_victim();
        reader.add({buffer.data(), static_cast<std::size_t>(length)});
    }
}

}  // namespace cgreap
