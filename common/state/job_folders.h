// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <set>
#include <string>
#include <vector>

#include "common/state/store.h"

namespace cgreap {

// The folders that JobDirs has given to a job. Only what is stored here is ever removed as a job's folder.
struct JobFolders {
    Uid uid{};
    Gid gid{};
    std::string boot;
    Timestamp made;
    std::set<std::string> of_run;    // without links; they are stored before they are made
    std::vector<std::string> ready;  // the entries of JobDirs whose folders are there
    bool has_tmp_dir = false;        // the first entry is among them
    std::set<std::string> ended;     // those of runs that are over
    std::string obstacle;            // why one of those stays
    bool stays_for_good = false;

    CGREAP_FIELDS(uid, gid, boot, made, of_run, ready, has_tmp_dir, ended, obstacle, stays_for_good)
};

inline FileKey key_of_folders(JobId job) { return "." + to_string(job); }
inline std::string folder_of(std::string_view pattern, JobId job) { return replace_all(pattern, "%j", to_string(job)); }

// The job whose folder the path is, or lies in.
inline std::optional<JobId> job_of_folder(std::string_view pattern, std::string_view path) {
    const auto from_id = path.substr(std::min(pattern.find("%j"), path.size()));
    const auto job = parse_number<JobId>(from_id.substr(0, from_id.find_first_not_of("0123456789")));
    return job && is_within(path, folder_of(pattern, *job)) ? job : std::nullopt;
}

}  // namespace cgreap
