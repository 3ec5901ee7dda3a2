// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <functional>
#include <map>

#include "common/leftovers/strays.h"
#include "common/leftovers/user_store.h"
#include "common/outcome/history.h"
#include "common/slurm/log.h"

namespace cgreap {

// What one cleanup after a user has removed and killed, for the log and for why.
class RemovalRecord {
public:
    RemovalRecord(Uid user, std::vector<Period> periods);

    // The name is asked for only if the thing is among the largest of its job.
    void add(RemovedThing thing, const std::function<std::string()>& name);
    void add_stray(const Stray& stray);

    // Strays have lines of their own, which are logged as they are killed.
    void log(Log& log) const;
    void store(const StateDir& state) const;

private:
    struct OfJob {
        std::vector<RemovedThing> named;
        std::uint64_t unnamed = 0;
    };

    const Period& period_of(Time made) const;
    std::vector<RemovedThing> named_things() const;

    Uid user_;
    std::vector<Period> periods_;  // at least one, by their starts
    std::map<std::string, OfJob> jobs_;
    Totals totals_;
};

}  // namespace cgreap
