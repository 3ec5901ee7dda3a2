// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/slurm/stepd.h"

#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <cerrno>

#include "common/base/error.h"
#include "common/base/format.h"
#include "common/base/text.h"
#include "common/slurm/cgroup_names.h"

namespace cgreap {
namespace {

Dir open_spool(const std::string& path) {
    try {
        return Dir::open(path);
    } catch (const SystemError& error) {
        throw Error(fmt::format("{}; without Slurm's spool directory no job can be told from a dead one (see SpoolDir)",
                                error.what()));
    }
}

}  // namespace

std::optional<SocketName> parse_socket_name(std::string_view name) {
    // From the right, since a node's name may hold "_" and ".".
    const auto underscore = name.rfind('_');
    if (underscore == std::string_view::npos) return std::nullopt;
    const auto numbers = split(name.substr(underscore + 1), ".");
    const auto is_number = [](auto text) { return parse_number<std::uint32_t>(text).has_value(); };
    if (numbers.size() < 2 || numbers.size() > 3 || !std::ranges::all_of(numbers, is_number)) return std::nullopt;
    return SocketName{std::string(name.substr(0, underscore)), parse_number<JobId>(numbers[0]).value_or(JobId{})};
}

std::optional<Stepd> parse_stepd_title(Pid pid, std::string_view title) {
    constexpr std::string_view kStart = "slurmstepd: [";
    if (!title.starts_with(kStart)) return std::nullopt;
    const auto [job_text, rest] = split_once(title.substr(kStart.size()), '.');
    const auto job = parse_number<JobId>(job_text);
    if (!job) return std::nullopt;
    return Stepd{pid, *job, std::string(rest.substr(0, rest.find_first_of("] ")))};
}

bool is_running_stepd(Pid pid) {
    if (!read_proc_file(pid, "comm").starts_with("slurmstepd")) return false;
    const auto process = read_process(pid);
    return process && process->uid == kRoot && process->has_memory;
}

std::optional<Stepd> read_stepd(Pid pid) {
    // The name first: reading a command line waits for a lock that a stuck task may hold.
    if (!is_running_stepd(pid)) return std::nullopt;
    return parse_stepd_title(pid, read_proc_file(pid, "cmdline"));
}

std::vector<Stepd> find_stepds(std::string_view node) {
    const auto is_elsewhere = [&](const Membership& membership) {
        return is_in_root_of_other_node(membership.path, node);
    };
    std::vector<Stepd> stepds;
    for (const Pid pid : user_space_pids()) {
        auto stepd = read_stepd(pid);
        if (!stepd) continue;
        const auto memberships = read_memberships(pid);
        if (!node.empty() && std::ranges::any_of(memberships, is_elsewhere)) continue;
        const auto place = parse_job_path(path_in(memberships, "").value_or("/"));
        if (place && is_sluid(place->job_dir)) stepd->sluid = place->job_dir;
        stepds.push_back(std::move(*stepd));
    }
    return stepds;
}

StepdSockets::StepdSockets(const std::string& spool_dir, std::string node)
    : spool_(open_spool(spool_dir)), node_(std::move(node)) {}

// Killed slurmstepds leave their sockets, so listing the directory for every job would be quadratic.
void StepdSockets::refresh() {
    const auto status = spool_.status();
    if (status.st_nlink == 0) throw SystemError(ENOENT, "list", spool_.path());
    const Time version = modified_at(status);
    if (listed_version_ == version) return;
    // A change within the same tick of the file's clock would not show, so a young listing is not kept.
    // A time without a fraction is taken to come from a filesystem that counts in seconds.
    const Duration tick = status.st_mtim.tv_nsec == 0 ? Duration(2s) : 50ms;
    const bool settled = wall_clock() - version > tick;
    sockets_.clear();
    for (auto& entry : spool_.entries()) {
        const auto name = parse_socket_name(entry.name);
        if (name && (node_.empty() || name->node == node_)) sockets_.emplace(name->job, std::move(entry.name));
    }
    listed_version_ = settled ? std::optional(version) : std::nullopt;
}

Presence StepdSockets::connect_to(const std::string& name) const {
    sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
    const std::string path = spool_.path_of(name);
    if (path.size() >= sizeof address.sun_path) return Presence::unknown;
    path.copy(address.sun_path, path.size());
    const Fd socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    if (!socket) return Presence::unknown;
    if (::connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 || errno == EAGAIN) {
        return Presence::present;
    }
    return errno == ECONNREFUSED || errno == ENOENT ? Presence::absent : Presence::unknown;
}

StepdProbe StepdSockets::probe(JobId job, std::string_view ignored_socket) {
    refresh();
    StepdProbe found;
    for (auto [entry, end] = sockets_.equal_range(job); entry != end; ++entry) {
        const std::string& name = entry->second;
        const auto status = name == ignored_socket ? std::nullopt : spool_.status_of(name);
        if (!status) continue;
        found.sockets.insert(modified_at(*status));
        found.nodes.insert(name.substr(0, name.rfind('_')));
        if (found.listening != Presence::present) found.listening = std::max(found.listening, connect_to(name));
    }
    return found;
}

std::set<JobId> StepdSockets::listening_jobs() {
    refresh();
    std::set<JobId> jobs;
    for (const auto& [job, name] : sockets_) {
        if (!jobs.contains(job) && connect_to(name) != Presence::absent) jobs.insert(job);
    }
    return jobs;
}

}  // namespace cgreap
