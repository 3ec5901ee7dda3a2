// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/leftovers/user_watch.h"

#include <algorithm>

#include "common/base/error.h"
#include "common/slurm/stepd.h"
#include "common/state/history.h"

namespace cgreap {

UserWatch::UserWatch(const Config& config, Uid uid, std::optional<JobId> ended_job, bool has_other_job)
    : config_(config),
      uid_(uid),
      ended_job_(ended_job),
      state_(config.settings.state_dir, config.settings.node_name),
      earlier_sockets_(list_sockets()) {
    if (has_other_job) has_no_job_ = false;
}

UserWatch::Sockets UserWatch::list_sockets() const {
    const Dir spool = Dir::open(config_.settings.spool_dir);
    Sockets sockets;
    for (const auto& entry : spool.entries()) {
        const auto status = parse_socket_name(entry.name) ? spool.status_of(entry.name) : std::nullopt;
        if (status) sockets.emplace(entry.name, modified_at(*status));
    }
    return sockets;
}

// Two jobs that end together are both COMPLETING, and each would leave everything to the other.
bool UserWatch::holds_node(const UsersJob& job) const {
    if (job.state != "COMPLETING") return !job.has_ended();
    if (job.id == ended_job_ || JobStore(state_).files_of(to_string(job.id)).mark) return false;
    const auto outcome = History(state_).find(to_string(job.id));
    return !outcome || !outcome->is_finished() || !job.started || outcome->began.wall < *job.started;
}

bool UserWatch::has_no_job() {
    if (has_no_job_) return *has_no_job_;
    has_no_job_ = false;
    try {
        const auto jobs = controller_of(config_).jobs_of_user(uid_, config_.settings.node_name);
        has_no_job_ = std::ranges::none_of(jobs, [&](const UsersJob& job) { return holds_node(job); });
    } catch (const Error& error) {
        open_log(config_).error(fmt::format("the leftovers of uid {} wait, because {}", uid_, error.what()));
    }
    return *has_no_job_;
}

bool UserWatch::has_started_step() const {
    return std::ranges::any_of(list_sockets(), [&](const auto& socket) {
        if (earlier_sockets_.contains(socket)) return false;
        const auto record =
            JobStore(state_).record(to_string(parse_socket_name(socket.first).value_or(SocketName{}).job));
        return !record || record->run.uid == uid_;
    });
}

}  // namespace cgreap
