// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/slurm/controller.h"

#include "common/proc/cgroup_path.h"
#include "common/slurm/hostlist.h"
#include "common/sys/program.h"
#include "common/sys/time_text.h"

namespace cgreap {
namespace {

// squeue's default states are all those in which a job can hold a node.
std::vector<std::string> squeue_command(bool with_sluids) {
    return {"squeue", "--all", "--local", with_sluids ? "--format=%A|%N|%s|" : "--format=%A|%N|"};
}

// The header tells "no jobs" from "no output", and the closing bar a whole line from a cut one.
std::vector<std::string_view> lines_of_whole_answer(std::string_view text, std::string_view header) {
    if (!text.starts_with(header) || !text.ends_with("|\n"))
        throw Error("squeue's answer is cut short or not as asked for: \"{}\"", excerpt(text));
    return split(split_once(text, '\n').second, "\n");
}

constexpr std::string_view kKillTaskFailed = "Kill task failed";

// sinfo prints the node once for each partition. Text that differs from line to line is one value of several lines.
std::string_view without_repeats(std::string_view text) {
    const auto lines = split(text, "\n");
    const bool repeats = !lines.empty() && std::ranges::count(lines, lines.front()) == std::ssize(lines);
    return trim(repeats ? lines.front() : text);
}

std::string run_sinfo(const Controller& controller, const std::string& node, const char* format) {
    return controller.run({"sinfo", "--all", "--local", "-hN", "--nodes=" + node, format});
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
        if (!well_formed) throw Error("squeue's answer has a line that makes no sense: \"{}\"", excerpt(line));
        if (nodes.empty()) continue;
        const bool here = position_in_hostlist(nodes, node).has_value();
        if (here && with_sluids && !is_sluid(sluid)) throw Error("squeue gives no SLUID for job {}", id);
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
        if (!id || state.empty()) throw Error("squeue's answer has a line that makes no sense: \"{}\"", excerpt(line));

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

std::string Controller::run(std::vector<std::string> command, std::optional<Duration> limit) const {
    command.front() = fmt::format("{}/{}", bin_dir_, command.front());
    std::vector<std::string> environment{"LC_ALL=C", "SLURM_TIME_FORMAT=%s"};
    if (!slurm_conf_.empty()) environment.push_back("SLURM_CONF=" + slurm_conf_);
    // For a uid that the name service has lost, squeue only complains, and then lists no job and exits with 0.
    return output_of({command, environment, limit.value_or(timeout_), "Invalid user"});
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
            Allocations answer = parse_squeue(run(command, deadline.left()), node, with_sluids);
            all.here.merge(answer.here);
            all.elsewhere.merge(answer.elsewhere);
        } catch (const ProgramError& error) {
            // This is how squeue says that the controller has no such job any more.
            if (!error.complaint().ends_with("slurm_load_jobs error: Invalid job id specified")) throw;
        }
    }
    return all;
}

bool NodeState::is_in_service() const {
    // The last two hide whether the node is also drained.
    return std::ranges::none_of(split("drain down fail inval reboot"),
                                [&](auto word) { return state.starts_with(word); });
}

// The star says that the node is not responding. Any other sign says that something is planned.
bool NodeState::is_only_drained() const { return list_has("drained,draining,drained*,draining*", state); }

NodeState parse_node_state(std::string_view text) {
    const auto [state, reason] = split_once(without_repeats(text), '|');
    if (state.empty() || reason.empty()) throw Error("sinfo does not know this node; see NodeName");
    return {std::string(state), std::string(reason)};
}

std::string_view without_controllers_notes(std::string_view reason) {
    constexpr std::string_view kSeparator = " : ";
    constexpr std::string_view kNotes =
        "Not responding,reboot issued,reboot complete,reboot timed out,ResumeTimeout reached";
    for (auto last = reason.rfind(kSeparator); last != std::string_view::npos; last = reason.rfind(kSeparator)) {
        if (!list_has(kNotes, reason.substr(last + kSeparator.size()))) break;
        reason = reason.substr(0, last);
    }
    return reason;
}

bool is_kill_task_failed(std::string_view reason) {
    reason = without_controllers_notes(reason);
    if (reason == kKillTaskFailed) return true;
    const auto job = job_in_reason(reason);
    if (!job || !reason.ends_with(')')) return false;
    const std::string start = fmt::format("{} (JobId={} StepId=", kKillTaskFailed, *job);
    if (!reason.starts_with(start)) return false;
    const auto step = reason.substr(start.size(), reason.size() - start.size() - 1);
    return std::ranges::none_of(step, [](char letter) { return letter == ' ' || letter == ')' || letter == '\n'; });
}

std::optional<JobId> job_in_reason(std::string_view reason) {
    const std::string start = fmt::format("{} (JobId=", kKillTaskFailed);
    if (!reason.starts_with(start)) return std::nullopt;
    return parse_number<JobId>(split_once(reason.substr(start.size()), ' ').first);
}

NodeState ask_node_state(const Controller& controller, const std::string& node) {
    return parse_node_state(run_sinfo(controller, node, "--format=%T|%E"));
}

std::optional<Time> ask_time_of_reason(const Controller& controller, const std::string& node) {
    return parse_epoch_seconds(without_repeats(run_sinfo(controller, node, "--format=%H")));
}

std::string ask_node_comment(const Controller& controller, const std::string& node) {
    const std::string shown = run_sinfo(controller, node, "--Format=Comment:1024");
    const auto comment = without_repeats(shown);
    return comment == "(null)" ? "" : std::string(comment);
}

void drain_node(const Controller& controller, const std::string& node, std::string_view reason) {
    controller.run({"scontrol", "update", "NodeName=" + node, "State=DRAIN", fmt::format("Reason={}", reason)});
}

// RESUME would also bring back a node that is down.
void undrain_node(const Controller& controller, const std::string& node) {
    controller.run({"scontrol", "update", "NodeName=" + node, "State=UNDRAIN"});
}

void set_node_comment(const Controller& controller, const std::string& node, std::string_view comment) {
    controller.run({"scontrol", "update", "NodeName=" + node, fmt::format("Comment={}", comment)});
}

}  // namespace cgreap
