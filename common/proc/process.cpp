// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/proc/process.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

#include "common/sys/dir.h"
#include "common/sys/host.h"
#include "common/sys/lists.h"

namespace cgreap {
namespace {

bool mask_has_sigkill(std::string_view status, std::string_view key) {
    const auto at = status.find(key);
    if (at == std::string_view::npos) return false;
    const auto mask = parse_number<std::uint64_t>(split_once(status.substr(at + key.size()), '\n').first, 16);
    return (mask.value_or(0) & (1U << (SIGKILL - 1U))) != 0;
}

// By its number in proc(5).
std::optional<long> read_stat_field(Pid pid, std::size_t number) {
    // The second field is the command, which may have blanks and brackets in it.
    const std::string stat = read_proc_file(pid, "stat");
    const auto from_third = split(std::string_view(stat).substr(stat.rfind(')') + 1));
    return number - 3 < from_third.size() ? parse_number<long>(from_third[number - 3]) : std::nullopt;
}

// A node with many CPUs has thousands of them. Empty in a pid namespace, and where the kernel does not list children.
std::set<Pid> kernel_threads() {
    constexpr Pid kThreadStarter{2};
    const auto starter = read_process(kThreadStarter);
    if (!starter || starter->parent != Pid{} || starter->has_memory) return {};
    std::set<Pid> threads{kThreadStarter};
    const std::string children = read_proc_file(kThreadStarter, "task/2/children");
    for (const auto word : split(children)) threads.insert(parse_number<Pid>(word).value_or(kThreadStarter));
    return threads;
}

// These numbers are the same on every architecture, and older headers lack them.
constexpr long kPidfdSendSignal = 424;
constexpr long kPidfdOpen = 434;
constexpr long kPidfdGetFd = 438;

}  // namespace

std::optional<Process> parse_process_status(std::string_view text) {
    constexpr std::string_view kName = "Name:\t";
    constexpr std::string_view kState = "\nState:\t";
    const auto pid = keyed_number(text, "Pid:");
    const auto parent = keyed_number(text, "PPid:");
    const auto uid = keyed_number(text, "Uid:");
    const auto state = text.find(kState);
    if (!text.starts_with(kName) || !pid || !parent || !uid || state >= text.size() - kState.size())
        return std::nullopt;
    return Process{.pid = static_cast<Pid>(*pid),
                   .parent = static_cast<Pid>(*parent),
                   .uid = static_cast<Uid>(*uid),
                   .state = text[state + kState.size()],
                   .command = std::string(split_once(text.substr(kName.size()), '\n').first),
                   .has_memory = contains(text, "\nVmSize:"),
                   .kill_pending = mask_has_sigkill(text, "\nShdPnd:\t") || mask_has_sigkill(text, "\nSigPnd:\t"),
                   .threads = keyed_number(text, "Threads:").value_or(1)};
}

std::vector<Pid> all_pids() {
    std::vector<Pid> pids;
    for (const auto& entry : Dir::open("/proc").subdirectories()) {
        if (const auto pid = parse_number<Pid>(entry.name)) pids.push_back(*pid);
    }
    return pids;
}

std::vector<Pid> user_space_pids() {
    std::vector<Pid> pids = all_pids();
    // The kernel's threads are listed last, so that a process which has just reused such a pid is not left out.
    const std::set<Pid> threads = kernel_threads();
    std::erase_if(pids, [&](Pid pid) { return threads.contains(pid); });
    return pids;
}

std::optional<Process> read_process(Pid pid) { return parse_process_status(read_proc_file(pid, "status")); }

std::vector<Process> read_processes(std::span<const Pid> pids) {
    std::vector<Process> processes;
    for (const Pid pid : pids) append(processes, read_process(pid));
    return processes;
}

std::vector<std::string> read_arguments(Pid pid) {
    const std::string line = read_proc_file(pid, "cmdline");
    const auto words = split(line, std::string_view("\0", 1));
    return {words.begin(), words.end()};
}

std::string read_environment_value(Pid pid, std::string_view name) {
    const std::string environment = read_proc_file(pid, "environ");
    for (const auto variable : split(environment, std::string_view("\0", 1))) {
        const auto [key, value] = split_once(variable, '=');
        if (key == name) return std::string(value);
    }
    return "";
}

std::string read_program_path(Pid pid) {
    constexpr std::string_view kDeleted = " (deleted)";
    std::string path = Dir::open("/proc").read_link(fmt::format("{}/exe", pid)).value_or("");
    if (path.ends_with(kDeleted)) path.resize(path.size() - kDeleted.size());
    return path;
}

std::optional<Duration> read_start_time(Pid pid) {
    const auto ticks = read_stat_field(pid, 22);
    if (!ticks) return std::nullopt;
    return Duration(*ticks * 1000 / ::sysconf(_SC_CLK_TCK));
}

bool has_other_namespace(Pid pid, std::string_view kind) {
    const Dir proc = Dir::open("/proc");
    return proc.read_link(fmt::format("{}/ns/{}", pid, kind)) != proc.read_link(fmt::format("self/ns/{}", kind));
}

bool may_have_process(Uid uid) {
    // This call looks for the user's processes inside the kernel, which is far quicker than a search of /proc.
    errno = 0;
    ::getpriority(PRIO_USER, raw(uid));
    return errno != ESRCH;
}

ProcessTable read_process_table() {
    ProcessTable table;
    for (auto& process : read_processes(user_space_pids())) table.emplace(process.pid, std::move(process));
    return table;
}

Fd pin_process(Pid pid) { return Fd(::open(fmt::format("/proc/{}", pid).c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)); }

int signal_pinned(const Fd& pinned, int signal) {
    return ::syscall(kPidfdSendSignal, pinned.get(), signal, nullptr, 0) == 0 ? 0 : errno;
}

bool can_signal_pinned() {
    constexpr int kNoSignal = 0;
    return signal_pinned(pin_process(Pid{::getpid()}), kNoSignal) == 0;
}

Fd open_pidfd(Pid pid) { return Fd(static_cast<int>(::syscall(kPidfdOpen, raw(pid), 0))); }

Fd copy_descriptor(const Fd& pidfd, int number) {
    return Fd(static_cast<int>(::syscall(kPidfdGetFd, pidfd.get(), number, 0)));
}

}  // namespace cgreap
