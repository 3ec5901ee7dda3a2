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
    std::set<std::string> ended;  // those of runs that are over
    std::string obstacle;         // why one of those stays
    bool stays_for_good = false;

    CGREAP_FIELDS(uid, gid, boot, made, of_run, ready, tmp_dir, ended, obstacle, stays_for_good)
};

inline FileKey key_of_folders(JobId job) { return "." + to_string(job); }

}  // namespace cgreap
