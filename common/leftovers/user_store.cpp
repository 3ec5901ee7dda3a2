// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/leftovers/user_store.h"

#include "common/state/locks.h"

namespace cgreap {
namespace {

Time latest_meaning_of(Time time) { return time.time_since_epoch() % 1s == 0ms ? time + 999ms : time; }

}  // namespace

std::vector<Period> joined(std::vector<Period> periods) {
    std::ranges::stable_sort(periods, {}, &Period::start);
    std::vector<Period> apart;
    for (auto& period : periods) {
        if (!apart.empty() && period.start <= apart.back().end) {
            apart.back().end = std::max(apart.back().end, period.end);
        } else {
            apart.push_back(std::move(period));
        }
    }
    return apart;
}

bool is_in_periods(Time time, std::span<const Period> periods) {
    const auto period = std::ranges::lower_bound(periods, time, {}, &Period::end);
    return period != periods.end() && period->start <= latest_meaning_of(time);
}

std::string only_job_at(Time time, std::span<const Period> periods) {
    const Time latest = latest_meaning_of(time);
    std::string job;
    for (const auto& period : periods) {
        if (latest < period.start || period.end < time) continue;
        if (!job.empty() && job != period.job) return "";
        job = period.job;
    }
    return job;
}

std::optional<Stay> Stay::from_lines(std::string_view text) {
    Stay stay;
    for (const auto& entry : Entry::decode(text)) {
        if (entry.kind() == "period") stay.periods.push_back(from_entry<Period>(entry));
        // A later period undoes an earlier leaving.
        stay.left.reset();
        entry.get("left", stay.left);
    }
    return stay;
}

void add_period(const Store& state, Uid uid, const Period& period) {
    const Dir lock = state.lock_briefly();
    state.append(kStayFile, to_entry("period", period).encode(), uid);
}

void note_leaving(const Store& state, Uid uid, Time left) {
    const Dir lock = state.lock_briefly();
    state.append(kStayFile, Entry("user").put("left", left).encode(), uid);
}

bool drop_stay(const Store& state, Uid uid, std::size_t periods) {
    // An arrival and the end of a stay take turns.
    const auto turn = wait_for_turn(state, kArrivalLock, 1s, uid);
    const Dir lock = state.lock_briefly();
    if (!turn || stay_of(state, uid).periods.size() != periods || !arrived_jobs(state, uid).empty()) return false;
    state.remove(kStayFile, uid);
    return true;
}

std::vector<JobId> arrived_jobs(const Store& state, Uid uid) {
    std::vector<JobId> jobs;
    for (const auto& [key, changed] : state.list(kArrivalStamp)) {
        const auto [user, job] = split_once(key, '.');
        if (user == to_string(uid)) append(jobs, parse_number<JobId>(job));
    }
    return jobs;
}

}  // namespace cgreap
