// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/slurm/controller.h"

#include "common/base/error.h"
#include "common/base/format.h"
#include "common/base/ids.h"
#include "common/base/text.h"
#include "common/slurm/cgroup_names.h"
#include "common/slurm/hostlist.h"
#include "common/sys/child.h"

namespace cgreap {
namespace {

// squeue's default states are all those in which a job can hold a node.
std::vector<std::string> squeue_command(bool with_sluids) {
    return {"squeue", "--all", "--local", with_sluids ? "--format=%A|%N|%s|" : "--format=%A|%N|"};
}

// The header tells "no jobs" from "no output", and the closing bar a whole line from a cut one.
std::vector<std::string_view> lines_of_whole_answer(std::string_view text, std::string_view header) {
    if (!text.starts_with(header) || !text.ends_with("|\n")) {
        throw Error(fmt::format("squeue's answer is cut short or not as asked for: \"{}\"", excerpt(text)));
    }
    return split(split_once(text, '\n').second, "\n");
}

}  // namespace

Allocations parse_squeue(std::string_view text, std::string_view node, bool with_sluids) {
    const std::string_view header = with_sluids ? "JOBID|NODELIST|SLUID|\n" : "JOBID|NODELIST|\n";
    Allocations allocations;
    for (const auto line : lines_of_whole_answer(text, header)) {
        const auto [id, after_id] = split_once(line, '|');
        const auto [nodes, rest] = split_once(after_id, '|');
        const auto sluid = split_once(rest, '|').first;
        const bool well_formed =
            parse_number<JobId>(id) && std::ranges::count(line, '|') == (with_sluids ? 3 : 2) && line.ends_with('|');
        if (!well_formed)
            throw Error(fmt::format("squeue's answer has a line that makes no sense: \"{}\"", excerpt(line)));
        if (nodes.empty()) continue;
        const bool here = position_in_hostlist(nodes, node).has_value();
        if (here && with_sluids && !is_sluid(sluid)) throw Error(fmt::format("squeue gives no SLUID for job {}", id));
        auto& jobs = here ? allocations.here : allocations.elsewhere;
        jobs.emplace(id);
        if (with_sluids) jobs.emplace(sluid);
    }
    return allocations;
}

bool UsersJob::has_ended() const {
    return list_has("BOOT_FAIL,CANCELLED,COMPLETED,DEADLINE,FAILED,NODE_FAIL,OUT_OF_MEMORY,PREEMPTED,TIMEOUT", state);
}

std::vector<UsersJob> parse_users_jobs(std::string_view text, std::string_view node, bool with_sluids) {
    std::vector<UsersJob> jobs;
    for (const auto line : lines_of_whole_answer(text, "JOBID|STATE|START_TIME|END_TIME|NODELIST|")) {
        std::string_view rest = line;
        const auto next_field = [&] {
            const auto [field, after] = split_once(rest, '|');
            rest = after;
            return field;
        };
        const auto id = parse_number<JobId>(next_field());
        const auto state = next_field();
        if (!id || state.empty())
            throw Error(fmt::format("squeue's answer has a line that makes no sense: \"{}\"", excerpt(line)));

        UsersJob& job = jobs.emplace_back(UsersJob{*id, std::string(state)});
        job.started = parse_epoch_seconds(next_field());
        job.ended = parse_epoch_seconds(next_field());
        const auto nodes = next_field();
        job.is_here = position_in_hostlist(nodes, node).has_value();
        job.has_nodes = !nodes.empty();
        if (with_sluids) job.sluid = next_field();
        job.was_restarted = parse_number<std::uint32_t>(next_field()) > 0U;
        job.asks_for_node = position_in_hostlist(next_field(), node).has_value();
        job.partitions = next_field();
    }
    return jobs;
}

std::set<std::string, std::less<>> parse_partitions_of_only(std::string_view text, std::string_view node) {
    std::set<std::string, std::less<>> partitions;
    for (const auto line : split(text, "\n")) {
        const auto name = split_once(split_once(line, ' ').first, '=').second;
        if (contains(line, fmt::format(" Nodes={} ", node))) partitions.emplace(name);
    }
    return partitions;
}

std::vector<UsersJob> Controller::all_jobs_of_user(Uid uid, std::string_view node, bool with_sluids) const {
    const std::string user = fmt::format("--user={}", uid);
    const std::string format =
        fmt::format("--Format=JobID:|,State:|,StartTime:|,EndTime:|,NodeList:|,{}RestartCnt:|,ReqNodes:|,Partition:|",
                    with_sluids ? "SLUID:|," : "");
    return parse_users_jobs(run({"squeue", "--all", "--local", "--states=all", user, format}), node, with_sluids);
}

std::vector<UsersJob> Controller::jobs_of_user(Uid uid, std::string_view node, bool with_sluids) const {
    std::vector<UsersJob> jobs = all_jobs_of_user(uid, node, with_sluids);
    std::erase_if(jobs, [](const UsersJob& job) { return !job.is_here; });
    return jobs;
}

std::set<std::string, std::less<>> Controller::partitions_of_only(std::string_view node) const {
    return parse_partitions_of_only(run({"scontrol", "--all", "--oneliner", "show", "partition"}), node);
}

std::string Controller::run(std::vector<std::string> command) const { return run_within(std::move(command), timeout_); }

std::string Controller::run_within(std::vector<std::string> command, Duration limit) const {
    command.front() = fmt::format("{}/{}", bin_dir_, command.front());
    std::vector<std::string> environment{"LC_ALL=C", "SLURM_TIME_FORMAT=%s"};
    if (!slurm_conf_.empty()) environment.push_back("SLURM_CONF=" + slurm_conf_);
    // For a uid that the name service has lost, squeue only complains, and then lists no job and exits with 0.
    return run_command(command, environment, limit, "Invalid user");
}

Allocations Controller::all_allocations(std::string_view node, bool with_sluids) const {
    return parse_squeue(run(squeue_command(with_sluids)), node, with_sluids);
}

Allocations Controller::allocations_of(std::span<const JobId> jobs, std::string_view node, bool with_sluids) const {
    const Deadline deadline(timeout_);
    Allocations all;
    for (const JobId job : jobs) {
        auto command = squeue_command(with_sluids);
        command.push_back(fmt::format("--jobs={}", job));
        try {
            Allocations answer = parse_squeue(run_within(command, deadline.left()), node, with_sluids);
            all.here.merge(answer.here);
            all.elsewhere.merge(answer.elsewhere);
        } catch (const CommandError& error) {
            // This is how squeue says that the controller has no such job any more.
            if (!error.complaint().ends_with("slurm_load_jobs error: Invalid job id specified")) throw;
        }
    }
    return all;
}

}  // namespace cgreap
