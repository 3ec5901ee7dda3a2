// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/reap/follower.h"

#include <bit>

#include "common/cache/stranded.h"
#include "common/drain/drain.h"
#include "common/drain/node_state_watch.h"
#include "common/leftovers/user_cleanup.h"
#include "common/reap/cleanup.h"
#include "common/reap/give_up.h"
#include "common/reap/lost_epilogs.h"
#include "common/reap/user_waits.h"

namespace cgreap {
namespace {

constexpr Duration kShortestPoll = 500ms;
constexpr Duration kLongestPoll = 64s;
constexpr Duration kLongestSleep = 10min;
constexpr Duration kRetryAfterTrouble = 15s;
constexpr Duration kLongestReclaimInOneRound = 10s;

// When a waiting job is looked at again.
struct Wakeup {
    Stop stop;
    JobFiles files;
    Duration waited{};
    Timestamp at;
};

// For a wait that no event ends. The pause grows with the wait and with the number of such jobs. It is a power of
// two, counted from boot, so that the jobs come due together.
Timestamp next_poll(Timestamp now, Duration waited, std::size_t polled_jobs) {
    const auto wanted =
        std::max<std::size_t>(static_cast<std::size_t>(std::max(waited, 0ms) / 4 / kShortestPoll), polled_jobs / 8);
    const Duration pause =
        std::min<Duration>(kShortestPoll * std::bit_floor(std::max<std::size_t>(wanted, 1)), kLongestPoll);
    return now + (pause - now.uptime % pause);
}

// The follower must not kill a job that was kept, since only its worker or a sweep may have been given Kill=no.
bool is_kept(Node& node, const std::string& job) {
    const auto outcome = Outcome::from_lines(node.store().progress_text(job));
    if (!outcome || outcome->result != Result::kept) return false;
    const auto id = parse_number<JobId>(job);
    return !id || node.open_tree(node.find_job(*id))->occupancy() == Occupancy::populated;
}

class Follower {
public:
    // Makes a pass over each job that is due. Returns whether anything still waits.
    bool run_round(Node& node, const FollowerEvents& events) {
        if (node.settings().dry_run) {
            give_up_held_jobs(node);
            return false;
        }
        const bool searches = begin_lost_epilog_search(node);
        std::map<std::string, Wakeup> waiting;
        const auto is_wanted = [&](const Job& job) {
            if (!job.files.has_cleanup()) return searches && may_have_lost_epilog(job.files);
            if (is_due(job, node.now(), events)) return !is_kept(node, job.name);
            waiting.insert(wakeups_.extract(job.name));
            return false;
        };
        std::map<std::string, Wakeup> tried;
        Survey survey = survey_due_jobs(node, is_wanted, searches, tried);
        const PassOptions options{.reclaim_until = node.now() + kLongestReclaimInOneRound};
        clean_jobs(node, jobs_to_clean(std::move(survey)), 0ms, options, [&](const CleanupResult& result) {
            const Outcome& outcome = result.progress.outcome;
            tried.erase(outcome.job);
            if (!outcome.is_waiting()) return;
            const Duration waited = node.now() - result.progress.waiting_since.value_or(node.now());
            tried[outcome.job] = {result.stop, node.store().files_of(outcome.job), waited};
        });
        wakeups_ = std::move(waiting);
        schedule(std::move(tried), node.now());
        next_look_at_node_ = node_state_.update(node);
        next_look_at_users_ = users_.update(node, events.exited, events.settings_changed);
        next_backstop_ = run_backstop(node);
        now_ = node.now();
        return !wakeups_.empty() || next_look_at_node_ || next_look_at_users_ || next_backstop_;
    }

    std::set<Pid> awaited_processes() const {
        std::set<Pid> pids = users_.awaited_processes();
        for (const auto& [job, wakeup] : wakeups_) {
            if (wakeup.stop.awaited) pids.insert(*wakeup.stop.awaited);
        }
        return pids;
    }

    Duration time_to_sleep() const {
        Timestamp earliest = now_ + kLongestSleep;
        for (const auto& next : {next_look_at_node_, next_look_at_users_, next_backstop_})
            earliest = std::min(earliest, next.value_or(earliest));
        for (const auto& [job, wakeup] : wakeups_) earliest = std::min(earliest, wakeup.at);
        return earliest - now_;
    }

private:
    // Jobs that only the controller can judge are put off, so that the requests become ever rarer.
    Survey survey_due_jobs(Node& node, const JobFilter& is_wanted, bool must_ask,
                           std::map<std::string, Wakeup>& put_off) {
        const bool may_ask = must_ask || requests_.is_due(node.now());
        Survey survey = survey_jobs(node, may_ask ? AskController::if_undecided : AskController::never, is_wanted);
        if (survey.asked_controller) requests_.note_try(node.now());
        const Duration until_request = requests_.next_try() - node.now();
        std::erase_if(survey.jobs, [&](const JudgedJob& judged) {
            if (judged.verdict != Verdict::unknown || !judged.job.files.has_cleanup()) return false;
            put_off[judged.job.name] = {wait_for(Reason::controller, {}, std::max(until_request, kShortestPoll)),
                                        judged.job.files};
            return !may_ask;
        });
        return survey;
    }

    bool is_due(const Job& job, Timestamp now, const FollowerEvents& events) const {
        const auto found = wakeups_.find(job.name);
        if (found == wakeups_.end()) return true;
        const auto& [stop, files, waited, at] = found->second;
        if (now >= at || files != job.files) return true;
        if (stop.awaited && events.exited.contains(*stop.awaited)) return true;
        // Other jobs decide whether a cache is wanted, and a worker that had the job locked ends with a request.
        const bool depends_on_others = stop.reason == Reason::shared_cache || stop.reason == Reason::other_worker;
        return events.settings_changed || (depends_on_others && events.jobs_changed);
    }

    void schedule(std::map<std::string, Wakeup> tried, Timestamp now) {
        const auto is_polled = [](const auto& entry) {
            return !entry.second.stop.awaited && !entry.second.stop.retry_in;
        };
        const auto polled = std::ranges::count_if(tried, is_polled) + std::ranges::count_if(wakeups_, is_polled);
        for (auto& entry : tried) {
            Wakeup& wakeup = entry.second;
            wakeup.at = is_polled(entry) ? next_poll(now, wakeup.waited, static_cast<std::size_t>(polled))
                                         : now + wakeup.stop.retry_in.value_or(kLongestSleep);
        }
        wakeups_.merge(tried);
    }

    std::map<std::string, Wakeup> wakeups_;
    Backoff requests_{1s, kLongestPoll};
    NodeStateWatch node_state_;
    std::optional<Timestamp> next_look_at_node_;
    UserWaits users_;
    std::optional<Timestamp> next_look_at_users_;
    std::optional<Timestamp> next_backstop_;
    Timestamp now_;
};

void follow_while_jobs_wait(const StateDir& state, const FollowerHooks& hooks) {
    Follower follower;
    std::string last_error;
    for (FollowerEvents events;;) {
        state.remove_if_there(kFollowerRequest);
        try {
            if (!follower.run_round(*hooks.open_node(), events)) return;
        } catch (const Error& error) {
            // A drained node has no next job that would start another follower.
            if (std::exchange(last_error, error.what()) != error.what()) hooks.log_error(last_error);
            if (!state.find_if_usable()) return;
            hooks.sleep({}, kRetryAfterTrouble);
            events.settings_changed = true;
            continue;
        }
        last_error.clear();
        events = hooks.sleep(follower.awaited_processes(), follower.time_to_sleep());
    }
}

}  // namespace

void hand_over_to_follower(Node& node) {
    const auto is_left = [&](const auto& entry) {
        const auto& [job, files] = entry;
        if (files.has_cleanup()) return !node.is_claimed(job) && !is_kept(node, job);
        return may_have_lost_epilog(files) && node.store().is_lost_epilog_search_due();
    };
    node.try_to_store([&] {
        if (std::ranges::none_of(node.store().list(), is_left) && !needs_node_state_update(node) &&
            waiting_users(node).empty() && !is_backstop_wanted(node))
            return;
        node.state().create_stamp(kFollowerRequest);
        if (!follower_claim(node.state()).is_claimed()) node.start_follower();
    });
}

void follow(const StateDir& state, const FollowerHooks& hooks) {
    while (follower_claim(state).try_with_claim([&] { follow_while_jobs_wait(state, hooks); })) {
        const auto dir = state.find_if_usable();
        if (!dir || dir->read_only() || !dir->has(kFollowerRequest)) return;
    }
}

}  // namespace cgreap
