// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/reap/keeper.h"

#include <thread>

#include "common/base/compose.h"
#include "common/base/error.h"
#include "common/reap/drain.h"
#include "common/reap/sweep.h"
#include "common/slurm/cgroup_names.h"
#include "common/state/roles.h"
#include "common/sys/child.h"

namespace cgreap {
namespace {

constexpr Duration kShortestPause = 1s;
constexpr Duration kLongestPause = 30s;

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
        return dir && (is_set_aside(place.name) || dir->has(kHoldName));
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
        waiting = waiting || (is_open(outcome) && outcome.reason != Reason::other_worker);
    }
    node.layout().remove_empty_user_dirs();
    return waiting;
}

class Keeper {
public:
    Keeper(const Invocation& invocation, Recollection& recollection)
        : invocation_(invocation), recollection_(recollection) {}

    // Reads the settings anew for each round, so that an admin's change reaches a wait of days.
    bool round(Scope scope) {
        collect_ended_children();
        Node node(load_config(invocation_), recollection_);
        if (node.settings().dry_run) return false;
        const bool waiting = attend(node, recollection_, scope);
        if (recollection_.epilog && !is_still_own(node, *recollection_.epilog)) recollection_.epilog.reset();
        if (node.settings().drain) follow_stuck_jobs(node);
        return waiting;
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
    // The controller hears only of changes. If it cannot be reached, cgreap-health catches up.
    void follow_stuck_jobs(Node& node) {
        const bool stuck = has_stuck_job(node);
        if (std::exchange(was_stuck_, stuck) == stuck) return;
        try {
            follow_with_drain(node);
        } catch (const Error& error) {
            node.ledger().log().error(compose("drain: {}", error.what()));
        }
    }

    // Once the job is closed, a later run with the same id is none of this process's own.
    bool is_still_own(const Node& node, const OwnEpilog& own) const {
        if (!own.mark_stored) return recollection_.unsaved.contains(own.job) || node.store().progress(own.job);
        const auto mark = node.store().mark(own.job);
        return mark && mark->at == own.mark.at;
    }

    const Invocation& invocation_;
    Recollection& recollection_;
    bool was_stuck_ = false;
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
    Keeper keeper(invocation, recollection);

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
