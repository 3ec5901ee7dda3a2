// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "common/layout/layout.h"
#include "common/record/job_store.h"

namespace cgreap {

// Whether this process is the job's epilog, and if so whether StateDir has taken its mark.
enum class OwnMark { none, stored, unstored };

// A job as it was found on this node: its directories and what is stored of its run.
struct Job {
    std::string name;  // the id, or the SLUID where no id is known
    std::optional<JobId> id;
    std::optional<Uid> uid;
    std::vector<JobDir> dirs;
    JobFiles files;
    // These say what the run was. Whether it is over, only a fresh probe can say.
    std::shared_ptr<const Record> record;
    std::shared_ptr<const EndedMark> mark;
    OwnMark own_mark = OwnMark::none;

    bool is_own() const { return own_mark != OwnMark::none; }

    // By its id, or by the name of one of its directories.
    bool goes_by(const std::string& word) const {
        return name == word || std::ranges::count(dirs, word, &JobDir::name) > 0;
    }

    bool is_among(const std::set<std::string, std::less<>>& names) const {
        return names.contains(name) ||
               std::ranges::any_of(dirs, [&](const auto& dir) { return names.contains(dir.name); });
    }
};

// Gathers directories and stored runs by job, in order of id. A SLUID goes with the id that `ids` gives it.
std::vector<Job> group_by_job(std::vector<JobDir> dirs, const std::vector<Job>& stored,
                              const std::map<std::string, JobId>& ids);

}  // namespace cgreap
