// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/outcome/leftover.h"
#include "common/state/state_dir.h"

namespace cgreap {

// JOB.leftovers. It outlasts the job's cgroup, which was the proof of whose they are.
class LeftoverStore {
public:
    explicit LeftoverStore(StateDir state) : state_(std::move(state)) {}

    std::map<std::string, LeftoverList> all() const;
    LeftoverList of_job(const std::string& job) const;
    // Beyond 256 jobs, the list of the oldest is dropped.
    void save(const std::string& job, const LeftoverList& list) const;
    void forget(const std::string& job) const;

private:
    StateDir state_;
};

}  // namespace cgreap
