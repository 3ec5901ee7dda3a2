// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "common/layout/layout.h"
#include "common/state/job_store.h"

namespace cgreap {

// A job as it was found on this node: its directories and its state files.
struct Job {
    std::string name;  // the id, or the SLUID where no id is known
    std::optional<JobId> id;
    std::optional<Uid> uid;
    std::vector<JobDir> dirs;
    JobFiles files;

    // By its id, or by the name of one of its directories.
    bool goes_by(const std::string& word) const {
        return name == word || std::ranges::count(dirs, word, &JobDir::name) > 0;
    }

    bool is_among(const std::set<std::string, std::less<>>& names) const {
        return names.contains(name) ||
               std::ranges::any_of(dirs, [&](const auto& dir) { return names.contains(dir.name); });
    }
};

// Whether nothing is left of the job's cgroups but what cgreap holds on purpose. On v1 that is in one hierarchy.
bool has_only_hold(const Layout& layout, const Job& job);

// Gathers directories and state files by job, in order of id. A SLUID goes with the id that `ids` gives it.
std::vector<Job> group_by_job(std::vector<JobDir> dirs, const std::map<std::string, JobFiles>& files,
                              const std::map<std::string, JobId>& ids);

}  // namespace cgreap
