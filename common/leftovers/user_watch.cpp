// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/leftovers/user_watch.h"

#include <algorithm>

#include "common/base/error.h"
#include "common/outcome/history.h"
#include "common/record/job_store.h"
#include "common/slurm/stepd.h"

namespace cgreap {

UserWatch::UserWatch(const Config& config, Uid uid, std::optional<JobId> ended_job)
    : config_(config),
      uid_(uid),
      ended_job_(ended_job),
      state_(config.settings.state_dir, config.settings.node_name),
      earlier_sockets_(list_sockets()) {}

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
    std::vector<UsersJob> jobs;
    const auto error =
        failure_of([&] { jobs = controller_of(config_).jobs_of_user(uid_, config_.settings.node_name); });
    if (error) open_log(config_).error(fmt::format("the leftovers of uid {} wait, because {}", uid_, *error));
    has_no_job_ = !error && std::ranges::none_of(jobs, [&](const UsersJob& job) { return holds_node(job); });
    return *has_no_job_;
}

std::set<JobId> UserWatch::jobs_with_new_steps() const {
    std::set<JobId> jobs;
    for (const auto& socket : list_sockets()) {
        if (!earlier_sockets_.contains(socket)) jobs.insert(parse_socket_name(socket.first).value_or(SocketName{}).job);
    }
    return jobs;
}

bool UserWatch::has_started_step() const {
    return std::ranges::any_of(jobs_with_new_steps(), [&](JobId job) {
        const auto record = JobStore(state_).record(to_string(job));
        return !record || record->run.uid == uid_;
    });
}

bool UserWatch::has_started_step_of(JobId job) const { return jobs_with_new_steps().contains(job); }

}  // namespace cgreap
