// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <set>
#include <span>

#include "common/base/clock.h"
#include "common/base/ids.h"
#include "common/state/state_dir.h"

namespace cgreap {

// A time in which a user had a job on the node.
struct Period {
    Time start;
    Time end;
    std::string job;
    std::string user;  // the name that Slurm gave, which the name service may not know later

    static void each_field(auto& period, auto visit) {
        visit("start", period.start);
        visit("end", period.end);
        visit("job", period.job);
        visit("user", period.user);
    }
};

// In order, and with those that overlap made into one.
std::vector<Period> joined(std::vector<Period> periods);
// The periods are joined. IPC objects and some filesystems have times in whole seconds, which stand for all that
// second.
bool is_in_periods(Time time, std::span<const Period> periods);
// The only job that ran at that time. Empty if there were several, or none.
std::string only_job_at(Time time, std::span<const Period> periods);

// The jobs of one user whose leftovers still wait. None is forgotten, however long the user stays.
struct Stay {
    std::vector<Period> periods;
    std::optional<Time> left;  // when the user was first seen to be gone after them, if that has mattered

    Time last_end() const { return periods.empty() ? Time{} : std::ranges::max(periods, {}, &Period::end).end; }
};

// UID.periods has the stay. UID.JOB.arrived stands for a run that has begun, and whose period is not stored yet.
class UserStore {
public:
    UserStore(StateDir state, Uid uid) : state_(std::move(state)), uid_(uid) {}

    Stay stay() const;
    void add_period(const Period& period) const;
    void note_leaving(Time left) const;
    // Does nothing, and returns false, if another run has begun or ended since that many periods were read.
    bool drop_stay(std::size_t periods) const;

    std::vector<JobId> arrived_jobs() const;
    void note_arrival(JobId job) const;
    void forget_arrival(JobId job) const;
    // An arrival and the end of a stay take turns.
    std::optional<Fd> take_turn(Duration longest) const;

private:
    StateDir state_;
    Uid uid_;
};

// The users who have a file with this ending in StateDir.
std::set<Uid> users_with_file(const StateDir& state, std::string_view ending);

}  // namespace cgreap
