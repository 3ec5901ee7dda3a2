// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <optional>
#include <set>
#include <vector>

#include "common/base/clock.h"
#include "common/base/ids.h"
#include "common/state/state_dir.h"

namespace cgreap {

// A time in which a user had a job on the node.
struct Period {
    Time start;
    Time end;
    std::string older_ipc;  // the SysV objects that the user had before it
    std::optional<Gid> gid;
    std::string job;
    std::string user;  // the name that Slurm gave, which the name service may not know later

    static void each_field(auto& period, auto visit) {
        visit("start", period.start);
        visit("end", period.end);
        visit("older_ipc", period.older_ipc);
        visit("gid", period.gid);
        visit("job", period.job);
        visit("user", period.user);
    }
};

// In order, and with those that overlap made into one.
std::vector<Period> joined(std::vector<Period> periods);

// UID.periods has the periods whose leftovers still wait.
class UserStore {
public:
    explicit UserStore(StateDir state) : state_(std::move(state)) {}

    std::vector<Uid> users_with_periods() const;
    // As they were added. None is forgotten, however long the user stays.
    std::vector<Period> periods(Uid uid) const;
    void add_period(Uid uid, const Period& period) const;
    // Does nothing if more have been added, because a later one may be needed together with these.
    void drop_periods(Uid uid, std::size_t count) const;

    // UID.kept has the inodes of the folders that had to stay whole. A later job's files in them stay too.
    std::set<std::uint64_t> kept_folders(Uid uid) const;
    void save_kept_folders(Uid uid, const std::set<std::uint64_t>& inodes) const;

private:
    StateDir state_;
};

}  // namespace cgreap
