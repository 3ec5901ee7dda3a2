// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/leftovers/user_store.h"

#include "common/base/format.h"
#include "common/state/locks.h"
#include "common/sys/entry.h"

namespace cgreap {
namespace {

std::string periods_file(Uid uid) { return fmt::format("{}.periods", uid); }
std::string arrival_file(Uid uid, JobId job) { return fmt::format("{}.{}.arrived", uid, job); }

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

Stay UserStore::stay() const {
    Stay stay;
    for (const auto& entry : Entry::decode(state_.read(periods_file(uid_)).value_or(""))) {
        if (entry.kind() == "period") stay.periods.push_back(from_entry<Period>(entry));
        // A later period undoes an earlier leaving.
        stay.left.reset();
        entry.get("left", stay.left);
    }
    return stay;
}

void UserStore::add_period(const Period& period) const {
    append_to_file(lock_briefly(state_.create()), periods_file(uid_), to_entry("period", period).encode());
}

void UserStore::note_leaving(Time left) const {
    append_to_file(lock_briefly(state_.create()), periods_file(uid_), Entry("user").put("left", left).encode());
}

bool UserStore::drop_stay(std::size_t periods) const {
    const auto turn = take_turn(1s);
    const Dir dir = lock_briefly(state_.create());
    if (!turn || stay().periods.size() != periods || !arrived_jobs().empty()) return false;
    dir.check(dir.remove_file(periods_file(uid_)), "remove", periods_file(uid_));
    return true;
}

std::vector<JobId> UserStore::arrived_jobs() const {
    std::vector<JobId> jobs;
    for (const auto& [name, modified] : state_.files_ending_in(".arrived")) {
        const auto [uid, job] = split_once(name, '.');
        if (uid == to_string(uid_)) jobs.push_back(parse_number<JobId>(job).value_or(JobId{}));
    }
    return jobs;
}

void UserStore::note_arrival(JobId job) const { state_.create_stamp(arrival_file(uid_, job)); }

void UserStore::forget_arrival(JobId job) const { state_.remove_if_there(arrival_file(uid_, job)); }

std::optional<Fd> UserStore::take_turn(Duration longest) const {
    return wait_for_turn(state_, fmt::format("{}.arrival", uid_), longest);
}

std::set<Uid> users_with_file(const StateDir& state, std::string_view ending) {
    std::set<Uid> users;
    for (const auto& [name, modified] : state.files_ending_in(ending)) {
        if (const auto uid = parse_number<Uid>(split_once(name, '.').first)) users.insert(*uid);
    }
    return users;
}

}  // namespace cgreap
