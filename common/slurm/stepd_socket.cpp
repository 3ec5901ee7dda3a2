// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/slurm/stepd_socket.h"

#include <sys/socket.h>
#include <sys/un.h>

#include "common/sys/error.h"

namespace cgreap {
namespace {

Dir open_spool(const std::string& path) {
    try {
        return Dir::open(path);
    } catch (const SystemError& error) {
        throw Error("{}; without Slurm's spool directory no job can be told from a dead one (see SpoolDir)",
                    error.what());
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

StepdSockets::StepdSockets(const std::string& spool_dir, std::string node)
    : spool_(open_spool(spool_dir)), node_(std::move(node)) {}

// Killed slurmstepds leave their sockets, so listing the directory for every job would be quadratic.
void StepdSockets::refresh() {
    const auto status = spool_.status();
    if (status.st_nlink == 0) throw SystemError(ENOENT, "list", spool_.path());
    const Time version = modified_at(status);
    if (listed_version_ == version) return;
    const bool settled = !may_change_unseen(status.st_mtim);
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
    if (::connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 || errno == EAGAIN)
        return Presence::present;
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
