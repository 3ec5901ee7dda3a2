// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <functional>
#include <set>

#include "common/state/state_dir.h"

namespace cgreap {

// Lets one process at a time work on a job. Any user can lock a cgroup, so these locks are in StateDir.
class JobLocks {
public:
    explicit JobLocks(StateDir state) : state_(std::move(state)) {}

    // Calls `work` with the job locked, and returns false if another process has it. Calls may be nested.
    // Where StateDir cannot be written, `work` is called without a lock.
    bool try_with_lock(const std::string& job, const std::function<void()>& work);

    bool is_locked_by_another(const std::string& job);

private:
    const Fd& file();

    StateDir state_;
    std::optional<Fd> file_;
    std::set<std::string> held_;
};

}  // namespace cgreap
