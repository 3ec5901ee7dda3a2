// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <set>
#include <string>

#include "common/state/store.h"

namespace cgreap {

// The folders that JobDirs has given to a job. Only what is stored here is ever removed as a job's folder.
struct JobFolders {
    Uid uid{};
    Gid gid{};
    std::string boot;
    Timestamp made;
    std::set<std::string> of_run;  // without links; they are stored before they are made
    std::set<std::string> ready;   // those that are there, as JobDirs spells them
    std::string tmp_dir;
    std::set<std::string> ended;       // those of runs that are over
    std::set<std::string> taken_over;  // those of either kind that the site's prolog has made
    std::string obstacle;              // why one of those stays
    bool stays_for_good = false;

    CGREAP_FIELDS(uid, gid, boot, made, of_run, ready, tmp_dir, ended, taken_over, obstacle, stays_for_good)
};

inline FileKey key_of_folders(JobId job) { return "." + to_string(job); }

// The job in whose folder a path lies, by a pattern such as /local/job.%j.
inline std::optional<JobId> job_named_in(std::string_view path, std::string_view pattern) {
    const auto [before, from_j] = split_once(pattern, '%');
    if (!path.starts_with(before)) return std::nullopt;
    const std::string_view rest_of_name = split_once(path.substr(before.size()), '/').first;
    const std::string_view after = from_j.substr(1);
    if (!rest_of_name.ends_with(after)) return std::nullopt;
    return parse_number<JobId>(rest_of_name.substr(0, rest_of_name.size() - after.size()));
}

}  // namespace cgreap
