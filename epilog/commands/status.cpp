// SPDX-License-Identifier: GPL-2.0-or-later
#include <array>

#include "common/job/left_behind.h"
#include "common/job/phrases.h"
#include "common/job/survey.h"
#include "common/sys/name_service.h"
#include "epilog/render/output.h"
#include "epilog/render/reports.h"

namespace cgreap {
namespace {

struct JobStatus {
    std::string job;
    std::optional<Uid> uid;
    Verdict verdict = Verdict::unknown;
    std::size_t processes = 0;
    std::optional<Bytes> memory;
    std::string note;
};

struct NodeStatus {
    std::vector<JobStatus> jobs;
    std::optional<Bytes> stranded;
    std::uint64_t dying_memcgs = 0;
    std::string controller_error;
    std::map<std::string, LeftoverCounts> leftovers;
    std::optional<MemoryAccount> memory;
};

JobStatus status_of(Node& node, const JudgedJob& judged) {
    const Job& job = judged.job;
    JobStatus status{.job = job.name, .verdict = judged.verdict};
    const auto error = failure_of([&] {
        const auto tree = node.open_tree(job);
        if (tree->occupancy() == Occupancy::populated) status.processes = tree->processes().size();
        status.memory = tree->charged_memory();
        if (job.uid || job.files.any() || status.processes > 0) status.uid = node.user_of(job);
        if (const auto progress = current_progress(node, job)) status.note = standing_of(progress->outcome);
    });
    if (error) status.note = *error;
    return status;
}

NodeStatus take_status(Node& node) {
    const Survey survey =
        survey_jobs(node, AskController::if_undecided, [](const Job& job) { return !job.dirs.empty(); });
    NodeStatus status;
    status.stranded = node.layout().stranded_memory();
    status.dying_memcgs = node.layout().count_memcgs().dying;
    status.leftovers = jobs_with_leftovers(node);
    status.controller_error = survey.controller_error;
    for (const auto& judged : survey.jobs) status.jobs.push_back(status_of(node, judged));
    return status;
}

std::string user_of(const JobStatus& job) { return job.uid ? user_name(*job.uid) : ""; }

void print_status_json(const NodeStatus& status, const Node& node) {
    Json jobs = Json::array();
    for (const auto& job : status.jobs) {
        jobs.push_back({{"job", job.job},
                        {"uid", json_of(job.uid)},
                        {"user", json_of(user_of(job))},
                        {"verdict", to_string(job.verdict)},
                        {"processes", job.processes},
                        {"memory_bytes", json_of(job.memory)},
                        {"note", json_of(job.note)}});
    }
    Json leftovers = Json::array();
    for (const auto& [job, counts] : status.leftovers)
        leftovers.push_back(
            {{"job", job}, {"files", counts.files}, {"bytes", counts.bytes.count}, {"strays", counts.strays}});
    print_json(node.settings().node_name, {{"cgroup_version", to_string(node.layout().version())},
                                           {"stranded_bytes", json_of(status.stranded)},
                                           {"dying_memory_cgroups", status.dying_memcgs},
                                           {"controller_error", json_of(status.controller_error)},
                                           {"leftovers", std::move(leftovers)},
                                           {"memory", json_of(status.memory)},
                                           {"jobs", std::move(jobs)}});
}

void print_status_table(const NodeStatus& status, const Options& options) {
    constexpr std::array kColours{Colour::green, Colour::plain, Colour::red, Colour::yellow};
    Table table({{"JOB"}, {"USER"}, {"VERDICT"}, {"PROCS", kRight}, {"MEMORY", kRight}, {"NOTE"}});
    for (const auto& job : status.jobs) {
        table.add({{job.job},
                   {user_of(job)},
                   {to_string(job.verdict), kColours.at(static_cast<std::size_t>(job.verdict))},
                   {std::to_string(job.processes)},
                   size_cell(job.memory, options),
                   {job.note}});
    }
    print(table.render(options));
}

void print_status_totals(const NodeStatus& status) {
    if (status.jobs.empty()) print("No job has a cgroup on this node.\n");
    for (const Verdict verdict : {Verdict::live, Verdict::ending, Verdict::dead, Verdict::unknown}) {
        std::size_t count = 0;
        std::size_t processes = 0;
        Bytes memory;
        for (const auto& job : status.jobs) {
            if (job.verdict != verdict) continue;
            ++count;
            processes += job.processes;
            memory += job.memory.value_or(Bytes{});
        }
        if (count == 0) continue;
        print("{:<10}{}, {}, {} of memory\n", to_string(verdict) + ":", counted(count, "job"),
              counted(processes, "process"), memory);
    }
    for (const auto& [job, counts] : status.leftovers)
        print("leftovers: job {} has left {}\n", job, leftovers_in_words(counts));
    if (status.stranded) {
        print("stranded: {} outside any job; {} on this node\n", *status.stranded,
              counted(status.dying_memcgs, "dying memory cgroup"));
    }
    if (status.memory) print("\n" + account_text(*status.memory));
}

int run_status(const Options& options) {
    Node node(load_config(options.invocation));
    node.layout().require_root();
    NodeStatus status = take_status(node);
    if (options.json || !wants_rows_only(options)) {
        if (const auto error = failure_of([&] { status.memory = take_memory_account(node); })) warn(*error);
        if (status.memory) status.memory->nameless = find_nameless_holders();
    }
    if (options.json) {
        print_status_json(status, node);
        return kAllWell;
    }
    if (wants_rows_only(options) || !status.jobs.empty()) print_status_table(status, options);
    if (!wants_rows_only(options)) {
        if (!status.jobs.empty()) print("\n");
        print_status_totals(status);
    }
    if (!status.controller_error.empty()) warn(status.controller_error);
    return kAllWell;
}

}  // namespace

const Command kStatusCommand{
    .name = "status",
    .summary = "list the job cgroups on this node, and what has its memory",
    .help = R"(Usage: cgreap status [-P] [-n]

Lists each job that has a cgroup on this node, with its verdict, and then gives an account of the
node's memory. Writes nothing.

  live     it has a slurmstepd here, or the controller has it on this node
  ending   its epilog has begun, and a slurmstepd is still exiting
  dead     it is over, and cgreap sweep would reap it
  unknown  only the controller could tell, and it did not answer

  -P, --parsable2  separate the columns with "|", and give sizes in bytes
  -n, --noheader   print only the rows

Example:
  cgreap status -Pn | awk -F'|' '$3 == "dead" {print $1}'
)",
    .flags = "parsable2,noheader",
    .run = run_status,
};

}  // namespace cgreap
