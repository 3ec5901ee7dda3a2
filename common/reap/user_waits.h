// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <map>
#include <set>

#include "common/node/node.h"

namespace cgreap {

// The follower's part in the leftovers. It tries again for each user whose files have had to wait: when the process
// or job that they wait for ends, and otherwise ever more rarely.
class UserWaits {
public:
    // Returns when to call it again, or nothing if no user waits.
    std::optional<Timestamp> update(Node& node, const std::set<Pid>& exited, bool settings_changed);

    std::set<Pid> awaited_processes() const;

private:
    struct Wait {
        std::size_t periods = 0;
        Backoff tries{1s, 10min};
        std::optional<Pid> awaited;
        std::optional<JobId> awaited_job;
        std::string last_error;
    };

    static bool try_again(Node& node, Uid uid, Wait& wait);

    std::map<Uid, Wait> waits_;
};

}  // namespace cgreap
