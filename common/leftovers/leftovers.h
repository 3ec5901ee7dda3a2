// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/job/finding.h"
#include "common/job/pass.h"
#include "common/leftovers/users_files.h"

namespace cgreap {

// Kills a dead job's strays and, after its user's last job, removes what that user's jobs have made.
PhaseResult handle_leftovers(Pass& pass);

// Finds the files that still hold the job's memory.
PhaseResult name_leftovers(Pass& pass);

// The user's files on every tmpfs, and SysV segments, that are charged to the cgroups, the largest first.
// It stops once it has found all the shared memory in `usage`.
// It looks from a child process, for five seconds at most.
LeftoverList find_shared_memory(const UserIds& ids, const std::set<CgroupId>& cgroups, const MemoryUsage& usage);

// Each field that is set narrows the search.
struct StayingQuery {
    std::optional<Uid> user;
    std::string job;
    std::set<std::string> paths;  // the things that lie in one of these, or have one in them
    Duration longest = 5s;

    bool wants_path(std::string_view path) const;
};

// The things of one user that stay for one reason.
struct StayingGroup {
    std::string user;
    std::set<std::string> jobs;  // those that have made them, or may have
    Bytes size;
    std::uint64_t files = 0;
    std::uint64_t processes = 0;
    std::string largest;  // escaped
    std::optional<JobId> kept_by;
    std::string reason;  // to follow "it stays because"
    std::string advice;

    CGREAP_FIELDS(user, jobs, size, files, processes, largest, kept_by, reason, advice)
};

// Whether a group counts the thing of this finding.
inline bool is_in_group(const Finding& finding) {
    return FindingKind::left_file <= finding.kind && finding.kind <= FindingKind::left_process;
}

struct StayingThings {
    std::vector<Finding> findings;     // one for each of the largest things
    std::vector<StayingGroup> groups;  // the largest first

    CGREAP_FIELDS(findings, groups)
};

// What was made or started during the ended jobs that the node remembers and is still there, with the reason: files,
// IPC objects, dead mounts, processes and containers. It is searched for now, so that no job's end has to.
// It changes nothing, and ends three seconds after `longest`.
StayingThings find_staying_things(Config config, const StayingQuery& query = {});

// A finding for each filesystem of CleanDirs that the files of ended jobs fill.
std::vector<Finding> find_full_filesystems(const Config& config, Duration longest);

}  // namespace cgreap
