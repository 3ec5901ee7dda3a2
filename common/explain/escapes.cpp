// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/explain/escapes.h"

#include <sys/stat.h>

#include "common/base/error.h"
#include "common/base/format.h"
#include "common/base/text.h"
#include "common/slurm/cgroup_names.h"
#include "common/slurm/gres_conf.h"

namespace cgreap {
namespace {

constexpr Uid kFirstUserAccount{1000};
constexpr std::size_t kLongestCommand = 15;

using ProcessTable = std::map<Pid, Process>;

// On v1 a task that is exiting shows in the top cgroup of every hierarchy.
ProcessTable running_processes() {
    ProcessTable table;
    for (const Pid pid : all_pids()) {
        if (auto process = read_process(pid); process && process->has_memory) table.emplace(pid, std::move(*process));
    }
    return table;
}

// Those that the record names. Without one, those in which the job has a directory.
std::vector<std::string> confining_hierarchies(const LocalNode& node, const Job& job) {
    std::set<std::string> hierarchies;
    if (const auto record = node.store().record(job.name)) {
        for (const auto& step : record->steps) {
            for (const auto& cgroup : step.cgroups) hierarchies.insert(cgroup.controllers);
        }
    } else {
        for (const auto& dir : job.dirs) hierarchies.insert(node.layout().hierarchies()[dir.hierarchy].controllers);
    }
    return {hierarchies.begin(), hierarchies.end()};
}

// Whoever is in the job's tree in some hierarchy, or descends from one of its slurmstepds.
std::set<Pid> processes_of(LocalNode& node, const Job& job, const std::multimap<Pid, Pid>& children) {
    const auto in_tree = node.layout().open(job.dirs)->processes();
    std::set<Pid> pids(in_tree.begin(), in_tree.end());
    for (const auto& stepd : node.stepds()) {
        if (stepd.job != job.id) continue;
        std::vector<Pid> family{stepd.pid};
        for (std::size_t i = 0; i < family.size() && i <= children.size(); ++i) {
            for (auto [child, end] = children.equal_range(family[i]); child != end; ++child) {
                family.push_back(child->second);
            }
        }
        // The extern step's own sleep is in some hierarchies only.
        for (const Pid pid : family) stepd.step == "extern" ? void(pids.erase(pid)) : void(pids.insert(pid));
    }
    return pids;
}

std::string name_of(const Process& process) {
    return fmt::format("process {} ({}) of uid {}", process.pid, escape(process.command), process.uid);
}

void add_strays(LocalNode& node, const ProcessTable& processes, std::vector<Finding>& findings) {
    std::multimap<Pid, Pid> children;
    for (const auto& [pid, process] : processes) children.emplace(process.parent, pid);
    for (const auto& job : node.list_jobs()) {
        const auto uid = node.verdict(job) == Verdict::live ? node.user_of(job) : std::nullopt;
        if (!uid) continue;
        const auto hierarchies = confining_hierarchies(node, job);
        for (const Pid pid : processes_of(node, job, children)) {
            const auto process = processes.find(pid);
            if (process == processes.end() || process->second.uid != *uid) continue;
            if (*uid == kRoot && process->second.command == "slurmstepd") continue;
            std::vector<std::string> places;
            for (const auto& [controllers, path] : places_outside(job, hierarchies, read_memberships(pid))) {
                places.push_back(
                    fmt::format("{}{}{}", controllers, controllers.empty() ? "" : ":", excerpt(path, 200)));
            }
            if (places.empty()) continue;
            findings.push_back(
                {"escape", Severity::critical, job.name, pid,
                 fmt::format("{} has left job {} for {}", name_of(process->second), job.name, join(places, " and ")),
                 "the job's limits no longer bind it; find what moved it, and requeue the job"});
        }
    }
}

// Only what is named below /dev is looked at, since a stat elsewhere could hang.
std::optional<std::string> device_held_by(Pid pid, const std::map<dev_t, std::string>& devices) {
    try {
        const auto files = Dir::find(fmt::format("/proc/{}/fd", pid));
        for (const auto& entry : files ? files->entries() : std::vector<DirEntry>{}) {
            if (!files->read_link(entry.name).value_or("").starts_with("/dev/")) continue;
            struct stat status {};
            if (::fstatat(files->fd().get(), entry.name.c_str(), &status, 0) != 0 || !S_ISCHR(status.st_mode)) continue;
            if (const auto device = devices.find(status.st_rdev); device != devices.end()) return device->second;
        }
    } catch (const SystemError& error) {
        if (error.code() != EACCES) throw;
    }
    return std::nullopt;
}

// Users can make cgroups of any name in their own slice.
bool is_in_some_job(const Membership& membership) {
    const auto place = parse_job_path(membership.path);
    return place && !contains(place->to_job, "/user.slice/");
}

void add_device_holders(const LocalNode& node, const ProcessTable& processes, std::vector<Finding>& findings) {
    std::map<dev_t, std::string> devices;
    const auto lines = read_conf_lines(node.config().slurm.sibling("gres.conf"));
    for (const auto& pattern : gres_device_patterns(lines, node.settings().node_name)) {
        for (const auto& path : expand_glob(pattern)) {
            struct stat status {};
            if (::stat(path.c_str(), &status) == 0 && S_ISCHR(status.st_mode)) devices.emplace(status.st_rdev, path);
        }
    }
    if (devices.empty()) return;
    for (const auto& [pid, process] : processes) {
        if (is_allowed_daemon(process, node.settings().device_daemons)) continue;
        const auto device = device_held_by(pid, devices);
        const auto memberships = device ? read_memberships(pid) : std::vector<Membership>{};
        if (memberships.empty() || std::ranges::any_of(memberships, is_in_some_job)) continue;
        findings.push_back({"device_holder", Severity::critical, "", pid,
                            fmt::format("{} holds {} from outside every job, in {}", name_of(process), escape(*device),
                                        excerpt(path_in(memberships, "").value_or(memberships.front().path), 200)),
                            "end it, or add it to DeviceDaemons; pam_slurm_adopt puts ssh sessions into jobs"});
    }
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

bool is_allowed_daemon(const Process& process, std::string_view allowed) {
    return std::ranges::any_of(split(allowed, ","), [&](std::string_view entry) {
        const auto [name, uid] = split_once(trim(entry), ':');
        const bool account_fits = uid.empty() ? process.uid < kFirstUserAccount : parse_number<Uid>(uid) == process.uid;
        return account_fits && name.substr(0, kLongestCommand) == process.command;
    });
}

std::vector<Finding> find_escapes(LocalNode& node) {
    const ProcessTable processes = running_processes();
    std::vector<Finding> findings;
    add_strays(node, processes, findings);
    add_device_holders(node, processes, findings);
    return findings;
}

}  // namespace cgreap
