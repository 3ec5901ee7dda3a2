// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/node/node.h"
#include "common/sys/file_status.h"

namespace cgreap {

// Another user who has a job on the node.
struct Neighbour {
    Uid uid{};
    JobId job{};
    Time since;  // from when that user has had jobs here
};

// The others on the node, for whom one user's things may be meant. A child process can go on using it.
class Neighbours {
public:
    Neighbours(Node& node, Uid user);

    // Of those who may change the file, the one who came first.
    const Neighbour* first_writer_of(const FileStatus& file, const std::function<bool()>& has_acl) const;
    // Whether that user's files may still go.
    bool has_yet_to_leave(Uid uid) const { return yet_to_leave_.contains(uid); }
    // Whether that user may still have a job, a login or a waiting job here.
    bool is_on_node(Uid uid) const;

private:
    StateDir state_;
    mutable std::map<Uid, bool> is_on_node_;
    std::vector<Neighbour> neighbours_;  // the first to come first
    std::set<Uid> yet_to_leave_;
};

}  // namespace cgreap
