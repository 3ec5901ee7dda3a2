// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/cleanup/follower.h"

#include <bit>

#include "common/cache/reclaim.h"
#include "common/cleanup/cleanup.h"
#include "common/drain/drain.h"
#include "common/leftovers/job_folders.h"
#include "common/leftovers/user_cleanup.h"
#include "common/memory/shortage.h"

namespace cgreap {
namespace {

constexpr Duration kShortestPoll = 500ms;
constexpr Duration kLongestPoll = 64s;
constexpr Duration kRetryAfterTrouble = 15s;
constexpr Duration kLongestReclaimInOneRound = 10s;

// For a wait that no event ends. The pause grows with the wait and with the number of waits. It is a power of two,
// counted from boot, so that the jobs come due together.
Duration time_to_next_poll(Timestamp now, Duration waited, std::size_t waits) {
    const auto wanted =
        std::max<std::size_t>(static_cast<std::size_t>(std::max(waited, 0ms) / 4 / kShortestPoll), waits / 8);
    const Duration pause =
        std::min<Duration>(kShortestPoll * std::bit_floor(std::max<std::size_t>(wanted, 1)), kLongestPoll);
    return pause - now.uptime % pause;
}

// The follower must not kill a job that was kept, since only its worker or a sweep may have been given Kill=no.
bool is_kept(Node& node, const std::string& job) {
    const auto outcome = Outcome::from_lines(node.state().text_of(kProgressFile, job));
    if (!outcome || outcome->result != Result::kept) return false;
    const auto id = parse_number<JobId>(job);
    return !id || node.open_tree(node.find_job(*id))->occupancy() == Occupancy::populated;
}

class Follower {
public:
    // Tries whatever is due. Returns how long to sleep, or nothing if nothing waits.
    std::optional<Duration> run_round(Node& node, const FollowerEvents& events) {
        if (node.settings().dry_run) {
            give_up_held_jobs(node);
            return std::nullopt;
        }
        scheduler_.begin_round(events);
        follow_jobs(node);
        follow_node_state(node);
        for (const Uid uid : waiting_users(node)) follow_user(node, uid);
        for (const JobId job : jobs_with_waiting_folders(node.config())) follow_folders(node, job);
        if (const auto time = run_backstop(node)) scheduler_.put_off(node, "backstop", {*time - node.now()});
        return scheduler_.is_empty() ? std::nullopt : std::optional(scheduler_.time_to_sleep(node.now()));
    }

    std::set<Pid> awaited_processes() const { return scheduler_.awaited_processes(); }

private:
    void follow_jobs(Node& node) {
        const bool searches = begin_lost_epilog_search(node);
        const auto is_wanted = [&](const Job& job) {
            if (!job.files.has_cleanup()) return searches && may_have_lost_epilog(job.files);
            return scheduler_.is_due(node, job.name, to_text(job.files)) && !is_kept(node, job.name);
        };
        auto jobs = jobs_to_clean(survey_due_jobs(node, is_wanted, searches));
        const PassOptions options{.reclaim_until = node.now() + kLongestReclaimInOneRound};
        clean_jobs(node, std::move(jobs), 0ms, options,
                   [&](const CleanupResult& result) { put_off_job(node, result); });
    }

    // Jobs that only the controller can judge are put off, so that the requests become ever rarer.
    Survey survey_due_jobs(Node& node, const JobFilter& is_wanted, bool must_ask) {
        const bool may_ask = must_ask || requests_.is_due(node.now());
        Survey survey = survey_jobs(node, may_ask ? AskController::if_undecided : AskController::never, is_wanted);
        if (survey.asked_controller) requests_.note_try(node.now(), 1s, kLongestPoll);
        const Duration pause = std::max(requests_.next_try() - node.now(), kShortestPoll);
        std::erase_if(survey.jobs, [&](const JudgedJob& judged) {
            if (judged.verdict != Verdict::unknown || !judged.job.files.has_cleanup()) return false;
            scheduler_.put_off(node, judged.job.name, {pause, pause, to_text(judged.job.files)});
            return !may_ask;
        });
        return survey;
    }

    void put_off_job(Node& node, const CleanupResult& result) {
        const auto& [progress, stop] = result;
        const std::string& job = progress.outcome.job;
        if (!progress.outcome.is_waiting()) return scheduler_.drop(job);
        const Duration waited = node.now() - progress.waiting_since.value_or(node.now());
        const Duration until_poll = time_to_next_poll(node.now(), waited, scheduler_.size());
        Wait wait{stop.retry_in.value_or(stop.awaited ? kLongestSleep : until_poll)};
        wait.circumstances = to_text(files_of(node.state(), job));
        wait.awaited = stop.awaited;
        // Other jobs decide whether a cache is wanted, and a worker that had the job locked ends with a request.
        wait.ends_with_any_job = stop.reason == Reason::shared_cache || stop.reason == Reason::other_worker;
        scheduler_.put_off(node, job, wait);
    }

    // The node is looked at often. The controller is asked when the node has changed, and otherwise ever more rarely.
    void follow_node_state(Node& node) {
        constexpr Duration kBetweenLooks = 10s;
        bool is_settled = false;
        const auto error = failure_of([&] {
            is_settled = !needs_node_state_update(node);
            if (is_settled) return;
            const std::string summary = summary_of_node(node) + (has_lasting_shortage(node) ? " memory" : "");
            if (!scheduler_.is_due(node, "request", summary)) return;
            scheduler_.put_off(node, "request", {kBetweenLooks, 2min, summary});
            is_settled = update_node_state(node, is_reason_for_drain);
            scheduler_.note_error(node, "node", std::nullopt);
        });
        if (error) scheduler_.note_error(node, "node", error);
        is_settled ? scheduler_.drop("request") : scheduler_.put_off(node, "node", {kBetweenLooks});
    }

    void follow_user(Node& node, Uid uid) {
        const std::string name = fmt::format("uid {}", uid);
        const std::string periods = to_text(stay_of(node.state(), uid).periods.size());
        if (!scheduler_.is_due(node, name, periods)) return;
        Removal removal{.something_waits = true};
        auto error = failure_of([&] { removal = clean_up_after_user(node, uid); });
        if (error) error = fmt::format("the leftovers of {} wait, because {}", name, *error);
        scheduler_.note_error(node, name, error);
        put_off_removal(node, name, removal, periods);
    }

    void follow_folders(Node& node, JobId job) {
        const std::string name = fmt::format("folders of job {}", job);
        if (scheduler_.is_due(node, name)) put_off_removal(node, name, remove_waiting_folders(node, job), "");
    }

    void put_off_removal(Node& node, const std::string& name, Removal removal, const std::string& circumstances) {
        if (!removal.something_waits) return;
        // Waiting for each of a series of short processes would keep the follower busy for as long as they come.
        const auto started = removal.awaited ? read_start_time(*removal.awaited) : std::nullopt;
        if (!started || node.now().uptime - *started < 1s) removal.awaited.reset();
        scheduler_.put_off(node, name, {1s, kLongestSleep, circumstances, removal.awaited, removal.awaited_job});
    }

    Scheduler scheduler_;
    Backoff requests_;  // about jobs
};

void follow_while_jobs_wait(const Store& state, const FollowerHooks& hooks) {
    Follower follower;
    std::string last_error;
    for (FollowerEvents events;;) {
        state.remove_if_possible(kFollowerRequest);
        std::optional<Duration> pause;
        const auto error = failure_of([&] { pause = follower.run_round(*hooks.open_node(), events); });
        if (error && *error != last_error) hooks.log_error(*error);
        last_error = error.value_or("");
        if (error ? !state.find_if_usable() : !pause) return;
        // A drained node has no next job that would start another follower, so this one outlasts an error.
        events = pause ? hooks.sleep(follower.awaited_processes(), *pause) : hooks.sleep({}, kRetryAfterTrouble);
        if (error) events.settings_changed = true;
    }
}

}  // namespace

void hand_over_to_follower(Node& node) {
    const auto is_left = [&](const auto& entry) {
        const auto& [job, files] = entry;
        if (files.has_cleanup()) return !node.is_claimed(job) && !is_kept(node, job);
        return may_have_lost_epilog(files) && is_lost_epilog_search_due(node);
    };
    node.try_to_store([&] {
        if (std::ranges::none_of(list_job_files(node.state()), is_left) && !needs_node_state_update(node) &&
            waiting_users(node).empty() && jobs_with_waiting_folders(node.config()).empty() &&
            !is_backstop_wanted(node))
            return;
        node.state().stamp(kFollowerRequest);
        if (!Claims(node.state(), kFollowerLock).is_claimed()) node.start_follower();
    });
}

void follow(const Store& state, const FollowerHooks& hooks) {
    while (Claims(state, kFollowerLock).try_with_claim([&] { follow_while_jobs_wait(state, hooks); })) {
        if (!state.can_be_written() || !state.has(kFollowerRequest)) return;
    }
}

}  // namespace cgreap
