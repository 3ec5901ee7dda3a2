// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/reap/reaper.h"

#include <thread>

#include "common/base/error.h"
#include "common/reap/counters.h"
#include "common/reap/reclaim_plan.h"

namespace cgreap {
namespace {

using Action = ReclaimPlan::Action;

constexpr Duration kMomentToDie = 20ms;
constexpr Duration kSoonestStuck = 1s;
constexpr Duration kStalledReclaim = 3s;

// Steps wait for Slurm's lock meanwhile, so a huge tree is removed in turns.
constexpr std::size_t kDirsPerTurn = 512;

std::span<const Pid> first_few(std::span<const Pid> pids) { return pids.first(std::min(pids.size(), kMostDetails)); }

ReclaimPlan plan_for(const Job& job, const JobTree& tree, const MemoryUsage& usage, const Outcome& outcome,
                     const Settings& settings, Surroundings& node) {
    const bool worth_asking = usage.cache > kSharedCacheFloor && outcome.uid;
    return plan_reclaim({.version = tree.version(),
                         .usage = usage,
                         .node = node.node_memory(),
                         .user_has_other_job = worth_asking && node.user_has_other_job(job, *outcome.uid),
                         .clean_part_reclaimed = outcome.reclaim_tried,
                         .waited = node.now() - outcome.began},
                        settings);
}

// Each step returns whether the next may follow, and otherwise leaves the reason in the outcome.
class Attempt {
public:
    Attempt(const Job& job, JobTree& tree, const Settings& settings, Surroundings& node, Outcome& outcome)
        : job_(job), tree_(tree), settings_(settings), node_(node), outcome_(outcome), known_dead_at_(outcome.began) {}

    Time known_dead_at() const { return known_dead_at_; }

    void run(const std::function<void()>& on_empty) {
        outcome_.error.clear();
        const Occupancy occupancy = tree_.occupancy();
        if (occupancy == Occupancy::populated && !empty_out()) return;
        on_empty();
        outcome_.reason = Reason::none;
        if (occupancy == Occupancy::gone) {
            const bool worked_on = outcome_.dirs > 0 || outcome_.counters_read || outcome_.first_kill;
            read_counters();
            outcome_.result = worked_on ? Result::removed : Result::clean;
        } else if (free_memory() && remove()) {
            outcome_.result = Result::removed;
        }
    }

    bool kill() {
        // The first probe searches /proc, which must not happen under Slurm's lock.
        if (!is_dead()) return false;
        if (!settings_.kill) return stop(Result::kept, Reason::tasks);
        const auto pids = tree_.processes();
        // A slurmstepd in there is still at work, whatever became of its socket.
        if (node_.includes_slurmstepd(pids)) return wait(Reason::slurmstepd);
        auto victims = node_.describe(first_few(pids));
        return under_lock([&] {
            tree_.kill();
            outcome_.killed = std::max<std::uint64_t>(outcome_.killed, pids.size());
            if (outcome_.first_kill) return;
            outcome_.first_kill = node_.now();
            outcome_.victims = std::move(victims);
        });
    }

private:
    bool stop(Result result, Reason reason = Reason::none) {
        outcome_.result = result;
        outcome_.reason = reason;
        return false;
    }

    bool wait(Reason reason) {
        const bool still_stuck = outcome_.result == Result::stuck && tree_.occupancy() == Occupancy::populated;
        return still_stuck ? false : stop(Result::waiting, reason);
    }

    bool is_dead() {
        const Time now = node_.now();
        const Evidence evidence = node_.probe(job_);
        const Verdict verdict = judge(evidence);
        if (verdict == Verdict::dead) {
            known_dead_at_ = now;
            return true;
        }
        if (verdict == Verdict::ending) return wait(Reason::slurmstepd);
        if (verdict == Verdict::live || has_restarted(evidence, known_dead_at_)) return stop(Result::requeued);
        outcome_.error = "the job is no longer known to be over, so it is left for a sweep";
        return stop(Result::failed);
    }

    // No step can make or enter a directory between this probe and the action.
    bool under_lock(const std::function<void()>& action) {
        const auto lock = node_.lock_slurm();
        if (!lock) return wait(Reason::slurm_lock);
        if (!is_dead()) return false;
        action();
        return true;
    }

    bool empty_out() {
        if (!kill()) return false;
        const bool known_stuck = outcome_.result == Result::stuck;
        tree_.wait_until_empty(Deadline(known_stuck ? 0ms : kMomentToDie));
        if (tree_.occupancy() != Occupancy::populated) return true;
        if (known_stuck) return false;
        const Duration survived = node_.now() - outcome_.first_kill.value_or(node_.now());
        if (survived < std::max(settings_.timeout, kSoonestStuck)) return wait(Reason::tasks);

        const auto survivors = tree_.processes();
        outcome_.stuck_tasks = node_.examine(first_few(survivors));
        stop(Result::stuck, Reason::tasks);
        read_counters();
        under_lock([&] { tree_.hold(); });
        return false;
    }

    void read_counters() {
        if (!outcome_.counters_read)
            take_counters(outcome_, tree_.version(), tree_.memory_events(), node_.record(job_));
    }

    bool free_memory() {
        auto usage = tree_.memory();
        if (!usage) {
            if (!outcome_.counters_read) take_counters(outcome_, tree_.version(), {}, node_.record(job_));
            return true;
        }
        if (!is_dead()) return false;
        read_counters();
        for (bool done = false;;) {
            outcome_.left = usage->total;
            outcome_.shared = usage->notable_shared();
            if (done) return true;
            const ReclaimPlan plan = plan_for(job_, tree_, *usage, outcome_, settings_, node_);
            outcome_.reason = plan.reason;
            if (plan.action == Action::skip) return true;

            bool held = tree_.is_held();
            if (!held && !under_lock([&] { held = tree_.hold(); })) return false;
            if (!held) {
                outcome_.error = "its directory could not be held, so nothing was reclaimed";
                return true;
            }
            if (plan.action == Action::wait) return wait(plan.reason);
            if (!reclaim(*usage)) return false;
            done = plan.action == Action::reclaim;
        }
    }

    // Brings `usage` up to date.
    bool reclaim(MemoryUsage& usage) {
        const auto still_dead = [&] { return judge(node_.probe(job_)) == Verdict::dead; };
        Bytes lowest = usage.total;
        Time progressed = node_.now();
        const auto is_progressing = [&] {
            const Bytes total = tree_.memory().value_or(MemoryUsage{}).total;
            if (total < lowest) progressed = node_.now();
            lowest = std::min(lowest, total);
            return node_.now() - progressed < kStalledReclaim;
        };
        // For a new run the writer stops by itself. Killed, it could not put back the settings that it borrows.
        const bool returned = node_.supervise([&] { tree_.reclaim(still_dead); }, is_progressing);

        const Bytes before = std::exchange(usage, tree_.memory().value_or(MemoryUsage{})).total;
        outcome_.reclaimed += before - usage.total;
        outcome_.reclaim_tried = true;
        // A writer that was given up on keeps the lock, and so every remover off, until it comes back.
        return is_dead() && (returned || wait(Reason::reclaim));
    }

    bool remove() {
        while (true) {
            std::size_t count = 0;
            if (!under_lock([&] { count = tree_.remove(kDirsPerTurn); })) return false;
            outcome_.dirs += count;
            if (tree_.removed()) return true;
            if (count < kDirsPerTurn) return wait(Reason::busy);
            std::this_thread::sleep_for(1ms);  // flock is not fair, so let a waiting step have it
        }
    }

    const Job& job_;
    JobTree& tree_;
    const Settings& settings_;
    Surroundings& node_;
    Outcome& outcome_;
    Time known_dead_at_;
};

}  // namespace

Outcome advance(const Job& job, JobTree& tree, const Settings& settings, Surroundings& node,
                const std::function<void()>& on_empty) {
    const bool locked = tree.try_lock();
    const Outcome before = node.progress(job);
    Outcome outcome = before;
    Attempt attempt(job, tree, settings, node, outcome);
    if (!locked) {
        // Anyone can lock a directory, and a job's own orphans must not be able to save themselves that way.
        if (tree.occupancy() == Occupancy::populated) attempt.kill();
        Outcome unchanged = before;
        if (unchanged.reason == Reason::none) unchanged.reason = Reason::other_worker;
        return unchanged;
    }
    try {
        attempt.run(on_empty);
    } catch (const Error& error) {
        outcome.result = Result::failed;
        outcome.error = error.what();
    }
    outcome.updated = node.now();
    node.report(job, before, outcome, attempt.known_dead_at());
    return outcome;
}

Outcome dry_run_cleanup(const Job& job, const JobTree& tree, const Settings& settings, Surroundings& node) {
    Outcome outcome = node.progress(job);
    outcome.result = Result::dry_run;
    outcome.reason = Reason::none;
    outcome.updated = node.now();
    if (!outcome.counters_read) take_counters(outcome, tree.version(), tree.memory_events(), node.record(job));

    const auto pids = tree.processes();
    if (!pids.empty() && !settings.kill) {
        outcome.reason = Reason::tasks;
        return outcome;
    }
    outcome.killed = pids.size();
    outcome.victims = node.describe(first_few(pids));
    outcome.dirs = tree.count_dirs();
    if (const auto usage = tree.memory()) {
        // What the tasks map or own themselves goes with them.
        MemoryUsage emptied = *usage;
        if (!pids.empty()) emptied.mapped = emptied.anonymous = Bytes{};
        const ReclaimPlan plan = plan_for(job, tree, emptied, outcome, settings, node);
        outcome.reason = plan.reason;
        outcome.reclaimed = plan.action == Action::skip ? Bytes{} : usage->cache;
        outcome.left = usage->total - usage->anonymous - outcome.reclaimed;
        outcome.shared = usage->notable_shared();
    }
    return outcome;
}

bool will_pass_soon(const Outcome& outcome) {
    return outcome.result == Result::waiting && outcome.reason != Reason::writeback &&
           outcome.reason != Reason::shared_cache && outcome.reason != Reason::reclaim;
}

}  // namespace cgreap
