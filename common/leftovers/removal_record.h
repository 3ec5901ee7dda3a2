// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/leftovers/inventory.h"
#include "common/leftovers/strays.h"

namespace cgreap {

// Tells which job has made a thing: by the kernel's proof that was stored at a job's end, or because only one job ran.
class Makers {
public:
    Makers(const Store& state, std::vector<Period> periods);

    // Empty if it cannot be told.
    std::string job_of(const Thing& thing) const;
    std::string job_of(const Stray& stray) const;
    // Those that were proven to be a job's at its end, and were not killed then.
    std::set<ProcessKey> proven_strays() const;

private:
    std::vector<Period> periods_;
    std::map<std::string, std::string> by_name_;
    std::map<ProcessKey, std::string> by_process_;
};

Time start_of(const Stray& stray);

// What one cleanup after a user has removed and killed, for the log and for why.
class RemovalRecord {
public:
    explicit RemovalRecord(Uid user) : user_(user) {}

    void add(const Thing& thing, const std::string& job);
    void add(const Stray& stray, const std::string& job);

    // Strays have lines of their own, which are logged as they are killed.
    void log(Log& log, std::string_view user) const;
    void store(const Store& state) const;

private:
    struct OfJob {
        std::vector<RemovedThing> named;
        std::uint64_t unnamed = 0;
    };

    void add_if_among_largest(RemovedThing thing);
    std::vector<RemovedThing> named_things() const;

    Uid user_;
    std::map<std::string, OfJob> jobs_;
    Totals totals_;
};

}  // namespace cgreap
