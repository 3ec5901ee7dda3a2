// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/leftovers/presence.h"

#include "common/leftovers/user_store.h"
#include "common/sys/name_service.h"

namespace cgreap {
namespace {

bool may_be_in_group(Uid uid, Gid gid) {
    const auto is_member = [&] {
        const auto account = find_account(to_string(uid));
        return !account || groups_of(*account).contains(gid);
    };
    return value_unless_failed(is_member).value_or(true);
}

}  // namespace

bool may_wait_to_run(const UsersJob& job, const SlurmConf& conf) {
    if (job.state != "COMPLETING") return !job.has_ended() && !job.has_nodes;
    return job.was_restarted || !conf.value("RequeueExit").empty() || !conf.value("RequeueExitHold").empty();
}

UserWatch::UserWatch(const Config& config, Uid uid, std::optional<JobId> ended_job)
    : config_(config), uid_(uid), ended_job_(ended_job), state_(config.state()), earlier_sockets_(list_sockets()) {}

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
    if (!job.is_here) return false;
    if (job.state != "COMPLETING") return !job.has_ended();
    if (job.id == ended_job_ || state_.has(kMarkFile, job.id)) return false;
    const auto outcome = History(state_).find(to_string(job.id));
    return !outcome || !outcome->is_finished() || !job.started || outcome->began.wall < *job.started;
}

std::string UserWatch::ask_for_job_in_the_way() const {
    const Controller controller = controller_of(config_);
    const std::string& node = config_.settings.node_name;
    const std::vector<UsersJob> jobs = controller.all_jobs_of_user(uid_, node);
    if (std::ranges::any_of(jobs, [&](const UsersJob& job) { return holds_node(job); }))
        return "its user has another job on this node";

    std::optional<std::set<std::string, std::less<>>> partitions;
    const auto has_no_other_node = [&](std::string_view partition) {
        if (!partitions) partitions = controller.partitions_of_only(node);
        return partitions->contains(partition);
    };
    for (const auto& job : jobs) {
        if (!may_wait_to_run(job, config_.slurm)) continue;
        const auto of_job = split(job.partitions, ",");
        if (job.asks_for_node || (!of_job.empty() && std::ranges::all_of(of_job, has_no_other_node)))
            return fmt::format("job {} of its user waits for this node", job.id);
    }
    return "";
}

const std::string& UserWatch::job_in_the_way() {
    if (job_in_the_way_) return *job_in_the_way_;
    std::string answer;
    unlogged_error_ = failure_of([&] { answer = ask_for_job_in_the_way(); });
    return job_in_the_way_.emplace(unlogged_error_.value_or(answer));
}

bool UserWatch::has_no_job() {
    const bool has_none = job_in_the_way().empty();
    if (const auto error = std::exchange(unlogged_error_, std::nullopt))
        open_log(config_).error("the leftovers of uid {} wait, because {}", uid_, *error);
    return has_none;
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
        const auto record = state_.load(kRecordFile, job);
        return !record || record->run.uid == uid_;
    });
}

bool UserWatch::has_started_step_of(JobId job) const { return jobs_with_new_steps().contains(job); }

Neighbours::Neighbours(Node& node, Uid user)
    : state_(node.state()), yet_to_leave_(users_with(kStayFile, node.state())) {
    yet_to_leave_.merge(users_with(kArrivalStamp, node.state()));
    std::set<Uid> seen{user};
    for (const auto& job : node.present_jobs(200ms)) {
        if (!job.uid || job.uid == user) continue;
        Time since = node.state().load(kRecordFile, job.id).value_or(Record{}).run.started.wall;
        const bool is_first_of_user = seen.insert(*job.uid).second;
        const Stay stay = is_first_of_user ? stay_of(node.state(), *job.uid) : Stay{};
        for (const auto& period : stay.periods) since = std::min(since, period.start);
        neighbours_.push_back({*job.uid, job.id, since});
    }
    std::ranges::sort(neighbours_, {}, &Neighbour::since);
}

bool Neighbours::is_on_node(Uid uid) const {
    if (!has_yet_to_leave(uid)) return false;
    const auto [known, is_new] = is_on_node_.try_emplace(uid);
    if (is_new) known->second = !stay_of(state_, uid).left || !arrived_jobs(state_, uid).empty();
    return known->second;
}

const Neighbour* Neighbours::first_writer_of(const FileStatus& file, const std::function<bool()>& has_acl) const {
    // Anybody may write to a link, and a socket is of no use once its server is gone.
    if (neighbours_.empty() || S_ISLNK(file.mode) || S_ISSOCK(file.mode)) return nullptr;
    const bool group_may_write = (file.mode & S_IWGRP) != 0;
    if ((file.mode & S_IWOTH) != 0 || (group_may_write && has_acl())) return &neighbours_.front();
    const auto writer = std::ranges::find_if(neighbours_, [&](const Neighbour& other) {
        return other.uid == file.owner || (group_may_write && may_be_in_group(other.uid, file.group));
    });
    return writer == neighbours_.end() ? nullptr : &*writer;
}

}  // namespace cgreap
