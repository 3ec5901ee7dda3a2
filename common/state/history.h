// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/state/outcome.h"
#include "common/state/state_dir.h"

namespace cgreap {

// The outcomes of recent jobs, in two files of bounded size, and the totals over all jobs.
class History {
public:
    explicit History(StateDir state) : state_(std::move(state)) {}

    // A sweep of many jobs writes in batches, so what is added is only stored by flush().
    void add(const Outcome& outcome);
    bool wants_flush() const;
    void flush();

    // The latest outcome of a job, named by its id, its SLUID or as an array task.
    std::optional<Outcome> find(std::string_view job) const;
    Totals totals() const;

private:
    StateDir state_;
    std::string unwritten_;
    Totals unwritten_totals_;
};

}  // namespace cgreap
