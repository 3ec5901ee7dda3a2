// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/reap/keeper.h"

#include <thread>

#include "common/base/error.h"
#include "common/cgroup/hold.h"
#include "common/reap/drain.h"
#include "common/reap/sweep.h"
#include "common/slurm/cgroup_names.h"
#include "common/state/roles.h"
#include "common/sys/child.h"

namespace cgreap {
namespace {

constexpr Duration kShortestPause = 1s;
constexpr Duration kLongestPause = 30s;
constexpr Duration kDrainRetry = 15s;

// These need the controller, so they are looked for only now and then.
constexpr Duration kAbandonedJobsInterval = 30s;
constexpr Duration kOldHoldsInterval = 10min;
constexpr Duration kOldHold = 5min;

// State with no directory to it may be of an allocation between steps, which loses only its list of steps.
constexpr Duration kUselessState = 24h;

bool is_open(const Outcome& outcome) { return outcome.result == Result::waiting || outcome.result == Result::stuck; }

bool is_held(const Node& node, const Job& job) {
    return std::ranges::any_of(job.dirs, [&](const JobDir& place) {
        const auto dir = node.layout().open_dir(place);
        return dir && (is_set_aside(place.name) || has_hold(*dir));
    });
}

void drop_useless_state(Node& node) {
    const Time cutoff = wall_clock() - kUselessState;
    for (const auto& job : node.witness().list_jobs()) {
        if (job.dirs.empty() && job.files.modified < cutoff && node.witness().probe(job).stepd == Presence::absent) {
            node.store().forget(job.name, cutoff);
        }
    }
    node.store().drop_old_drafts();
}

// Jobs that only the controller can call dead: half done with no mark to rely on, or held with no epilog.
void pick_up_undecided_jobs(Node& node, const Recollection& recollection) {
    const auto is_abandoned = [&](const Job& job) {
        if (recollection.epilog_of(job) != nullptr) return false;
        if (!job.files.mark) return job.files.progress;
        return !node.witness().trusts_mark(job) && node.store().lock_mark(job.name);
    };
    const bool any_abandoned = std::ranges::any_of(node.store().list(), [&](const auto& entry) {
        return is_abandoned({.name = entry.first, .files = entry.second});
    });
    const bool old_holds_due = is_due(node.state(), "old-holds", kOldHoldsInterval);
    if (!old_holds_due && !(any_abandoned && is_due(node.state(), "abandoned-jobs", kAbandonedJobsInterval))) return;

    const auto wanted = [&](const Job& job) {
        const bool old = wall_clock() - job.files.modified > kOldHold;
        return is_abandoned(job) ||
               (old_holds_due && old && !job.files.mark && (job.files.record || is_held(node, job)));
    };
    reap_surveyed(node, survey_jobs(node, AskController::if_undecided, wanted), [](const Outcome&) {});
    if (old_holds_due) drop_useless_state(node);
}

enum class Scope { own_job, all_marked_jobs };

// One attempt at each job. Returns whether any is left waiting.
bool attend(Node& node, const Recollection& recollection, Scope scope) {
    const auto wanted = [&](const Job& job) {
        return recollection.epilog_of(job) != nullptr || (scope == Scope::all_marked_jobs && job.files.mark);
    };
    bool waiting = false;
    for (const auto& [job, verdict] : survey_jobs(node, AskController::never, wanted).jobs) {
        // The own job gets its closing line, even if a new run has taken it over.
        if (!is_over(verdict) && recollection.epilog_of(job) == nullptr) continue;
        const Outcome outcome = node.reap(job);
        waiting = waiting || is_open(outcome);
    }
    node.layout().remove_empty_user_dirs();
    return waiting;
}

class Keeper {
public:
    Keeper(Node& first_look, const Invocation& invocation, Recollection& recollection)
        : first_look_(first_look), invocation_(invocation), recollection_(recollection) {}

    // Reads the settings anew for each round, so that an admin's change reaches a wait of days.
    bool round(Scope scope) {
        collect_ended_children();
        auto config = reload();
        if (!config) return first_look_.state().find_if_usable().has_value();
        Node node(std::move(*config), recollection_);
        if (node.settings().dry_run) return false;
        const bool waiting = attend(node, recollection_, scope);
        if (recollection_.epilog && !is_still_own(node, *recollection_.epilog)) recollection_.epilog.reset();
        return (node.settings().drain && !follow_stuck_jobs(node)) || waiting;
    }

    void stay(Scope scope) {
        Duration pause = kShortestPause;
        for (bool waiting = true; waiting;) {
            std::this_thread::sleep_for(pause);
            const Time start = wall_clock();
            waiting = round(scope);
            // With thousands of waiting jobs, keep to a tenth of one CPU.
            pause = std::clamp((wall_clock() - start) * 10, kShortestPause, kLongestPause);
        }
    }

private:
    void complain(const Error& error) {
        if (std::exchange(last_complaint_, error.what()) != error.what())
            first_look_.ledger().log().error(error.what());
    }

    // A file that is being edited makes the keeper pause, not leave.
    std::optional<Config> reload() {
        try {
            return load_config(invocation_);
        } catch (const Error& error) {
            complain(error);
            return std::nullopt;
        }
    }

    // The controller hears only of changes. False while it has yet to hear of one.
    bool follow_stuck_jobs(Node& node) {
        const bool stuck = has_stuck_job(node);
        if (told_stuck_ == stuck) return true;
        if (!drain_retry_.passed()) return false;
        try {
            told_stuck_.reset();
            follow_with_drain(node);
            told_stuck_ = stuck;
        } catch (const Error& error) {
            complain(error);
            drain_retry_ = Deadline(kDrainRetry);
        }
        return told_stuck_.has_value();
    }

    // Once the job is closed, a later run with the same id is none of this process's own.
    bool is_still_own(const Node& node, const OwnEpilog& own) const {
        if (!own.mark_stored) return recollection_.unsaved.contains(own.job) || node.store().progress(own.job);
        const auto mark = node.store().mark(own.job);
        return mark && mark->at == own.mark.at;
    }

    Node& first_look_;
    const Invocation& invocation_;
    Recollection& recollection_;
    std::optional<bool> told_stuck_;
    Deadline drain_retry_{0ms};
    std::string last_complaint_;
};

bool has_unattended_mark(Node& node) {
    return std::ranges::any_of(node.store().list(), [&](const auto& entry) {
        return entry.second.mark && node.store().lock_mark(entry.first);
    });
}

}  // namespace

void tend_node(Node& node, const Invocation& invocation, Recollection& recollection, bool own_job_waits) {
    const std::optional<OwnEpilog> own = recollection.epilog;
    const bool keeper_can_inherit =
        own && own->mark_stored &&
        node.witness().trusts_mark({.name = own->job, .files = node.store().files_of(own->job)});
    if (!own_job_waits) recollection.epilog.reset();
    Keeper keeper(node, invocation, recollection);

    node.ledger().try_to_store([&] { pick_up_undecided_jobs(node, recollection); });
    if (own_job_waits && !keeper_can_inherit) {
        // With every seat taken the job is left to those who ask the controller. Without StateDir nobody would.
        Fd seat;
        const bool has_state = node.ledger().try_to_store([&] {
            for (int number = 1; number <= kWorkerSeats && !seat; ++number) seat = take_seat(node.state(), number);
        });
        if (seat || !has_state) keeper.stay(Scope::own_job);
    }

    // A job that is left here just as the keeper leaves is found by its look after giving up the seat.
    while (has_unattended_mark(node)) {
        if (const Fd seat = take_seat(node.state(), 0); !seat) {
            return;
        } else if (keeper.round(Scope::all_marked_jobs)) {
            keeper.stay(Scope::all_marked_jobs);
        }
        if (!has_unattended_mark(node) || !keeper.round(Scope::all_marked_jobs)) return;
    }
}

}  // namespace cgreap
