// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <optional>
#include <vector>

#include "common/base/clock.h"
#include "common/base/ids.h"
#include "common/state/state_dir.h"

namespace cgreap {

// A time in which a user had a job on the node without a break.
struct Period {
    Time start;
    Time end;
    std::string older_ipc;  // the SysV objects that the user had before it
    std::optional<Gid> gid;

    static void each_field(auto& period, auto visit) {
        visit("start", period.start);
        visit("end", period.end);
        visit("older_ipc", period.older_ipc);
        visit("gid", period.gid);
    }
};

// Joins those that overlap, and keeps the latest 16.
std::vector<Period> with_period(std::vector<Period> periods, Period added);

// UID.user has when the user last had a job end here, and UID.periods has the periods whose leftovers still wait.
class UserStore {
public:
    explicit UserStore(StateDir state) : state_(std::move(state)) {}

    std::optional<Timestamp> last_job_end(Uid uid) const;
    void note_job_end(Uid uid, Timestamp at) const;

    std::vector<Uid> users_with_periods() const;
    std::vector<Period> periods(Uid uid) const;
    void add_period(Uid uid, const Period& period) const;
    void drop_periods(Uid uid, Time ended_by) const;

private:
    StateDir state_;
};

}  // namespace cgreap
