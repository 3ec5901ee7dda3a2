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
    return split(text.substr(header.size()), "\n");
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
    const std::string header =
        fmt::format("JOBID|STATE|START_TIME|END_TIME|NODELIST|{}\n", with_sluids ? "SLUID|" : "");
    std::vector<UsersJob> jobs;
    for (const auto line : lines_of_whole_answer(text, header)) {
        // Empty fields are left out, such as the nodes of a job that has none.
        const auto fields = split(line, "|");
        const auto id = fields.size() >= 4 ? parse_number<JobId>(fields[0]) : std::nullopt;
        if (!id) throw Error(fmt::format("squeue's answer has a line that makes no sense: \"{}\"", excerpt(line)));
        const bool is_whole = fields.size() >= (with_sluids ? 6U : 5U);
        if (!is_whole || !position_in_hostlist(fields[4], node)) continue;
        UsersJob job{*id, std::string(fields[1]), parse_epoch_seconds(fields[2]), parse_epoch_seconds(fields[3])};
        if (with_sluids) job.sluid = fields[5];
        jobs.push_back(std::move(job));
    }
    return jobs;
}

std::vector<UsersJob> Controller::jobs_of_user(Uid uid, std::string_view node, bool with_sluids) const {
    const std::string user = fmt::format("--user={}", uid);
    const char* const format = with_sluids ? "--format=%A|%T|%S|%e|%N|%s|" : "--format=%A|%T|%S|%e|%N|";
    return parse_users_jobs(run({"squeue", "--all", "--local", "--states=all", user, format}), node, with_sluids);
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
