// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/checks/faults.h"

namespace cgreap {
namespace {

using Children = std::multimap<Pid, Pid>;

// Those that the record names. Without one, those in which the job has a directory.
std::vector<std::string> confining_hierarchies(const Node& node, const Job& job) {
    std::set<std::string> hierarchies;
    if (job.record) {
        for (const auto& step : job.record->steps) {
            for (const auto& cgroup : step.cgroups) hierarchies.insert(cgroup.controllers);
        }
    } else {
        for (const auto& dir : job.dirs) hierarchies.insert(node.layout().hierarchies()[dir.hierarchy].controllers);
    }
    return {hierarchies.begin(), hierarchies.end()};
}

std::vector<Pid> with_descendants(Pid ancestor, const Children& children) {
    std::vector<Pid> family{ancestor};
    // The bound ends a cycle, which reused pids could make.
    for (std::size_t i = 0; i < family.size() && i <= children.size(); ++i) {
        for (auto [child, end] = children.equal_range(family[i]); child != end; ++child)
            family.push_back(child->second);
    }
    return family;
}

// Whoever is in the job's tree in some hierarchy, or descends from one of its slurmstepds.
std::set<Pid> processes_of(Node& node, const Job& job, const Children& children) {
    const auto in_tree = node.open_tree(job)->processes();
    std::set<Pid> pids(in_tree.begin(), in_tree.end());
    for (const auto& stepd : node.stepds()) {
        if (stepd.job != job.id) continue;
        for (const Pid pid : with_descendants(stepd.pid, children)) {
            // The extern step's own sleep is in some hierarchies only.
            if (stepd.step == "extern") {
                pids.erase(pid);
            } else {
                pids.insert(pid);
            }
        }
    }
    return pids;
}

std::string place_in_words(const Membership& place) {
    const std::string path = excerpt(place.path, 200);
    return place.controllers.empty() ? path : fmt::format("{}:{}", place.controllers, path);
}

// A slurmstepd's children are its tasks, and later the task epilogs.
bool is_task(Pid child, const Stepd& stepd, const Record* record) {
    for (const auto& step : record != nullptr ? record->steps : std::vector<Step>{}) {
        if (step.id == stepd.step && step.forked) return read_start_time(child) <= step.forked->uptime;
    }
    return read_environment_value(child, "SLURM_SCRIPT_CONTEXT") != "epilog_task";
}

// On v1 Slurm leaves a task epilog where its slurmstepd is, in some hierarchies. Such a place is no escape for as
// long as no task is there.
std::set<std::string> places_for_task_epilogs(Node& node, const Job& job, const Children& children) {
    std::set<std::string> of_stepds;
    std::set<std::string> of_tasks;
    const auto add_places = [](std::set<std::string>& places, Pid pid) {
        for (const auto& place : read_memberships(pid)) places.insert(place_in_words(place));
    };

    for (const auto& stepd : node.stepds()) {
        if (stepd.job != job.id || stepd.step == "extern") continue;
        add_places(of_stepds, stepd.pid);
        for (auto [child, end] = children.equal_range(stepd.pid); child != end; ++child) {
            if (is_task(child->second, stepd, job.record.get())) add_places(of_tasks, child->second);
        }
    }
    std::erase_if(of_stepds, [&](const std::string& place) { return of_tasks.contains(place); });
    return of_stepds;
}

Finding escape_finding(const Job& job, const Process& process, const std::vector<Membership>& places) {
    const auto names = transformed(places, place_in_words);
    Finding finding{.kind = FindingKind::escape, .job = job.name, .pid = process.pid};
    finding.severity = severity_of_escape(places);
    finding.text = fmt::format("{} has left job {} for {}", process_in_words(process), job.name, join(names, " and "));
    finding.advice = finding.severity == Severity::critical
                         ? "the job's limits no longer bind it; find what moved it, and requeue the job"
                         : "its user moved it, as systemd-run --user does, and the job's limits no longer bind it";
    return finding;
}

}  // namespace

std::vector<Membership> places_outside(const Job& job, std::span<const std::string> hierarchies,
                                       const std::vector<Membership>& memberships) {
    std::vector<Membership> outside;
    for (const auto& controllers : hierarchies) {
        const auto path = path_in(memberships, split_once(controllers, ',').first);
        if (!path) continue;
        const std::string job_dir = parse_job_path(*path).value_or(JobPath{}).job_dir;
        const bool by_id = job.id && parse_job_dir_name(job_dir).value_or(JobDirName{}).id == job.id;
        if (!by_id && !job.goes_by(job_dir)) outside.push_back({controllers, *path});
    }
    return outside;
}

Severity severity_of_escape(std::span<const Membership> places) {
    const auto is_users_own = [](const Membership& place) { return contains(place.path, "/user.slice/"); };
    return std::ranges::all_of(places, is_users_own) ? Severity::warning : Severity::critical;
}

std::vector<Finding> find_escapes(Node& node) {
    const auto jobs = node.list_jobs();
    const ProcessTable& processes = node.processes();
    Children children;
    for (const auto& [pid, process] : processes) children.emplace(process.parent, pid);

    std::vector<Finding> findings;
    for (const auto& job : jobs) {
        const auto uid = node.verdict(job) == Verdict::live ? node.user_of(job) : std::nullopt;
        if (!uid) continue;
        const auto hierarchies = confining_hierarchies(node, job);
        std::optional<std::set<std::string>> excused;
        for (const Pid pid : processes_of(node, job, children)) {
            const auto process = processes.find(pid);
            // On v1 a task that is exiting shows in the top cgroup of every hierarchy.
            if (process == processes.end() || !process->second.has_memory || process->second.uid != *uid) continue;
            if (*uid == kRoot && process->second.command == "slurmstepd") continue;
            auto places = places_outside(job, hierarchies, read_memberships(pid));
            if (places.empty()) continue;
            if (!excused) excused = places_for_task_epilogs(node, job, children);
            std::erase_if(places, [&](const Membership& place) { return excused->contains(place_in_words(place)); });
            if (!places.empty()) findings.push_back(escape_finding(job, process->second, places));
        }
    }
    return findings;
}

}  // namespace cgreap
