// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/state/store.h"

namespace cgreap {

// A time in which a user had a job on the node.
struct Period {
    Time start;
    Time end;
    std::string job;
    std::string user;  // the name that Slurm gave, which the name service may not know later

    CGREAP_FIELDS(start, end, job, user)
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

    static std::optional<Stay> from_lines(std::string_view text);

    Time last_end() const { return periods.empty() ? Time{} : std::ranges::max(periods, {}, &Period::end).end; }
};

inline Stay stay_of(const Store& state, Uid uid) { return state.load(kStayFile, uid).value_or(Stay{}); }
void add_period(const Store& state, Uid uid, const Period& period);
void note_leaving(const Store& state, Uid uid, Time left);
// Does nothing, and returns false, if another run has begun or ended since that many periods were read.
bool drop_stay(const Store& state, Uid uid, std::size_t periods);

// The runs that have begun, and whose periods are not stored yet.
std::vector<JobId> arrived_jobs(const Store& state, Uid uid);
inline FileKey arrival_of(Uid uid, JobId job) { return fmt::format("{}.{}", uid, job); }

std::set<Uid> users_with(auto file, const Store& state) {
    std::set<Uid> users;
    for (const auto& [key, changed] : state.list(file)) {
        if (const auto uid = parse_number<Uid>(split_once(key, '.').first)) users.insert(*uid);
    }
    return users;
}

}  // namespace cgreap
