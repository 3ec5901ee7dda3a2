// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/state/outcome.h"

namespace cgreap {

// The outcomes of recent jobs and what was removed after them, in two files of bounded size, and the totals over all
// jobs.
class History {
public:
    explicit History(Store state) : state_(std::move(state)) {}

    // A sweep of many jobs writes in batches, so what is added is only stored by flush().
    void add(const Outcome& outcome);
    void add(const RemovedThing& thing);
    void add(const Totals& increase);
    bool wants_flush() const { return unwritten_.size() >= kib(32).count; }
    void flush();

    // The latest outcome of a job, named by its id, its SLUID or as an array task.
    std::optional<Outcome> find(std::string_view job) const;
    // These two give the oldest first.
    std::vector<Outcome> runs_of(std::string_view job) const;
    std::vector<Outcome> all() const { return decode_outcomes(all_text()); }
    // What the job has made, and what it or another job of its user has.
    std::vector<RemovedThing> removed_after(const Outcome& job) const;
    std::vector<RemovedThing> all_removed() const { return all_of_kind<RemovedThing>(all_text(), "removed"); }
    Totals totals() const { return state_.load(kTotalsFile).value_or(Totals{}); }

private:
    std::string all_text() const { return state_.text_of(kOlderOutcomesFile) + state_.text_of(kOutcomesFile); }

    Store state_;
    std::string unwritten_;
    std::optional<Totals> unwritten_totals_;
};

}  // namespace cgreap
