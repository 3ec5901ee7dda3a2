// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/sys/clock.h"
#include "common/sys/values.h"

namespace cgreap {

// The jobs that hold nodes, each by its id and, where asked for, by its SLUID.
struct Allocations {
    std::set<std::string, std::less<>> here;
    std::set<std::string, std::less<>> elsewhere;
};

// Throws unless the text is a whole answer: a job missing from it is taken for dead.
Allocations parse_squeue(std::string_view text, std::string_view node, bool with_sluids);

// One of a user's jobs.
struct UsersJob {
    JobId id{};
    std::string state;
    std::optional<Time> started;
    std::optional<Time> ended;
    std::string sluid;    // only where it was asked for
    bool is_here = true;  // it has or had this node
    bool has_nodes = true;
    bool was_restarted = false;
    bool asks_for_node = false;  // by --nodelist
    std::string partitions;      // separated by commas

    bool has_ended() const;
};

// Throws unless the text is a whole answer.
std::vector<UsersJob> parse_users_jobs(std::string_view text, std::string_view node, bool with_sluids = false);

// The partitions that have no node but this one, from `scontrol --oneliner show partition`.
std::set<std::string, std::less<>> parse_partitions_of_only(std::string_view text, std::string_view node);

// slurmctld, reached through Slurm's own commands so that this binary outlives Slurm upgrades.
class Controller {
public:
    Controller(std::string bin_dir, std::string slurm_conf, Duration timeout)
        : bin_dir_(std::move(bin_dir)), slurm_conf_(std::move(slurm_conf)), timeout_(timeout) {}

    // Runs one of Slurm's commands in a clean environment, where SQUEUE_* and the like cannot narrow the answer.
    std::string run(std::vector<std::string> command, std::optional<Duration> limit = {}) const;

    // Has the controller send its whole table of jobs.
    Allocations all_allocations(std::string_view node, bool with_sluids) const;

    // Asks about each job by itself, because squeue loads the whole table for a list of two or more.
    Allocations allocations_of(std::span<const JobId> jobs, std::string_view node, bool with_sluids) const;

    // Those that have ended a few minutes ago are still among them. The second gives only those that are here.
    std::vector<UsersJob> all_jobs_of_user(Uid uid, std::string_view node, bool with_sluids = false) const;
    std::vector<UsersJob> jobs_of_user(Uid uid, std::string_view node, bool with_sluids = false) const;
    std::set<std::string, std::less<>> partitions_of_only(std::string_view node) const;

private:
    std::string bin_dir_;
    std::string slurm_conf_;
    Duration timeout_;
};

// The node as the controller has it.
struct NodeState {
    std::string state;
    std::string reason;  // Slurm 24.11 goes on showing the reason of a drain that was lifted

    bool is_in_service() const;
    // Drained, and not also planned for a reboot, for maintenance or the like.
    bool is_only_drained() const;
};

// From sinfo's "STATE|REASON". Throws if there is no such line.
NodeState parse_node_state(std::string_view text);

// The reason without the notes that the controller itself appends, as it does when the node is rebooted.
std::string_view without_controllers_notes(std::string_view reason);
// Whether the reason is the one that Slurm gives for an unkillable task, with nothing that an admin has added.
bool is_kill_task_failed(std::string_view reason);
// From 25.05 on that reason names the job.
std::optional<JobId> job_in_reason(std::string_view reason);

NodeState ask_node_state(const Controller& controller, const std::string& node);
// When the reason was set, or when the controller last added a note to it.
std::optional<Time> ask_time_of_reason(const Controller& controller, const std::string& node);
// Empty if it has none.
std::string ask_node_comment(const Controller& controller, const std::string& node);

void drain_node(const Controller& controller, const std::string& node, std::string_view reason);
void undrain_node(const Controller& controller, const std::string& node);
void set_node_comment(const Controller& controller, const std::string& node, std::string_view comment);

}  // namespace cgreap
