// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/reap/job.h"
#include "common/slurm/log.h"
#include "common/state/history.h"

namespace cgreap {

// The epilog that this process was started for.
struct OwnEpilog {
    std::string job;
    EndedMark mark;
    bool mark_stored = false;
};

// What a process keeps in mind from one look at the node to the next, since StateDir may be unable to.
struct Recollection {
    std::optional<OwnEpilog> epilog;
    std::map<std::string, Outcome> unsaved;
    bool complained_of_state = false;

    const OwnEpilog* epilog_of(const Job& job) const { return epilog && epilog->job == job.name ? &*epilog : nullptr; }
};

// Keeps each job's progress, and logs and stores its outcome. Trouble with StateDir is logged and stops nothing.
class Ledger {
public:
    Ledger(const StateDir& state, Log log, Recollection& recollection)
        : store_(state), history_(state), log_(std::move(log)), recollection_(recollection) {}
    Ledger(const Ledger&) = delete;
    Ledger& operator=(const Ledger&) = delete;
    ~Ledger() { flush(); }

    Log& log() { return log_; }

    Outcome progress(const Job& job) const;
    void report(const Job& job, const Outcome& before, const Outcome& after, Time known_dead_at);
    void flush();

    // False if it failed.
    bool try_to_store(const std::function<void()>& write);

private:
    Outcome fresh_outcome(const Job& job) const;
    void log_news(const Outcome& before, const Outcome& after);

    JobStore store_;
    History history_;
    Log log_;
    Recollection& recollection_;
};

}  // namespace cgreap
