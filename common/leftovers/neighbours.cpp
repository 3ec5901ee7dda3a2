// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/leftovers/neighbours.h"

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

Neighbours::Neighbours(Node& node, Uid user)
    : state_(node.state()), yet_to_leave_(users_with_file(node.state(), ".periods")) {
    yet_to_leave_.merge(users_with_file(node.state(), ".arrived"));
    std::set<Uid> seen{user};
    for (const auto& job : node.present_jobs(200ms)) {
        if (!job.uid || job.uid == user) continue;
        Time since = node.store().record(to_string(job.id)).value_or(Record{}).run.started.wall;
        const bool is_first_of_user = seen.insert(*job.uid).second;
        const Stay stay = is_first_of_user ? UserStore(node.state(), *job.uid).stay() : Stay{};
        for (const auto& period : stay.periods) since = std::min(since, period.start);
        neighbours_.push_back({*job.uid, job.id, since});
    }
    std::ranges::sort(neighbours_, {}, &Neighbour::since);
}

bool Neighbours::is_on_node(Uid uid) const {
    if (!has_yet_to_leave(uid)) return false;
    const auto [known, is_new] = is_on_node_.try_emplace(uid);
    const UserStore store(state_, uid);
    if (is_new) known->second = !store.stay().left || !store.arrived_jobs().empty();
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
