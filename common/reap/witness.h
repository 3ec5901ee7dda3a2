// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <set>

#include "common/reap/ledger.h"
#include "common/reap/verdict.h"
#include "common/settings/config.h"

namespace cgreap {

// Finds the jobs on this node, and gathers the evidence on whether each is over.
class Witness {
public:
    Witness(const Config& config, const Layout& layout, const StateDir& state, const Recollection& recollection);

    std::vector<Job> list_jobs();
    Job find_job(JobId id);

    Evidence probe(const Job& job);

    // Asks once for all jobs, and returns why there is no answer, if there is none.
    // Call it after the listing: a job that starts later is then not in the list.
    std::string ask_controller(bool with_sluids);

    // Only the plugin clears a mark for a new run, so without it a mark is void for all but its own worker.
    bool trusts_mark(const Job& job);

    // /proc is searched once, until rescan(). A slurmstepd that starts meanwhile shows by its socket.
    const std::vector<Stepd>& stepds();
    void rescan();
    bool any_stepd();
    bool stepd_listens(JobId job) { return sockets_.probe(job).listening == Presence::present; }

    std::optional<Uid> user_of(const Job& job) const;
    bool user_has_other_job(const Job& job, Uid uid);

private:
    std::vector<std::string> sluids_of(const Job& job) const;
    std::optional<Time> epilog_time(const Job& job);
    std::optional<ControllerAnswer> controller_answer(const Job& job) const;

    const Config& config_;
    const Layout& layout_;
    StateDir state_;
    JobStore store_;
    const Recollection& recollection_;
    std::string node_filter_;  // empty where no other slurmd can share the host
    StepdSockets sockets_;
    std::optional<std::vector<Stepd>> stepds_;
    std::optional<std::multimap<Uid, JobId>> running_by_user_;
    std::optional<Allocations> allocations_;
    Time asked_;
};

}  // namespace cgreap
