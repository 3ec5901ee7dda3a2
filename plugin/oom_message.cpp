// SPDX-License-Identifier: GPL-2.0-or-later
#include "plugin/oom_message.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>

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

std::string who_was_killed(const StepOom& oom, const std::optional<OomVictim>& victim) {
    const std::string process = victim ? fmt::format("{} ({})", victim->pid, escape(victim->command)) : "";
    if (oom.kills <= 1) return victim ? fmt::format("Process {} was killed", process) : "A process was killed";
    if (!victim) return fmt::format("{} processes were killed", oom.kills);
    return fmt::format("{} processes were killed, the last of them {},", oom.kills, process);
}

std::string why_it_was_killed(const StepOom& oom) {
    if (oom.killer == Oom::node) return "the node ran out of memory, and not for the job's own limit";
    const std::string subject = oom.limited_step.empty() ? "the job" : "step " + escape(oom.limited_step);
    return fmt::format("{} reached its memory limit{}", subject, oom.limit ? " of " + to_string(*oom.limit) : "");
}

// What has a twentieth of the limit or less did not fill it.
bool has_filled_limit(const StepOom& oom, std::optional<Bytes> size) {
    return oom.killer == Oom::job_limit && oom.limit && size > Bytes{oom.limit->count / 20};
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

std::string oom_message(const StepOom& oom, const std::optional<OomVictim>& victim) {
    std::string message = fmt::format("{} because {}.\n", who_was_killed(oom, victim), why_it_was_killed(oom));
    const auto own = victim ? victim->own_memory : std::nullopt;
    const auto shared = victim ? victim->shared_memory : std::nullopt;
    const bool is_at_limit = oom.killer == Oom::job_limit && oom.limit;
    const std::string whole = is_at_limit ? "the " + to_string(*oom.limit) : "the job's memory";

    if (shared && has_filled_limit(oom, shared)) {
        message +=
            fmt::format("{} of {} was in shared memory, such as files in /dev/shm or another tmpfs", *shared, whole);
        if (own && has_filled_limit(oom, own)) message += fmt::format(", and {} in that process itself", *own);
        return message + ".\nSuch files count as the job's memory. Write them to a disk, or ask for more memory.\n";
    }
    if (own) message += fmt::format("{} of {} was in that process itself.\n", *own, whole);
    if (oom.killer == Oom::node) return message + "Run the job again, and tell the cluster's admins if this repeats.\n";
    return message + "Ask for more memory, for example with --mem.\n";
}

}  // namespace cgreap
