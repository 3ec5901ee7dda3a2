// SPDX-License-Identifier: GPL-2.0-or-later
#include <sys/statvfs.h>

#include "common/job/left_behind.h"
#include "common/memory/shortage.h"
#include "common/proc/services.h"

namespace cgreap {
namespace {

bool is_in_job_of(std::string_view node_name, const std::vector<Membership>& memberships) {
    const auto is_other_nodes = [&](const auto& place) { return is_in_root_of_other_node(place.path, node_name); };
    return is_in_some_job(memberships) && std::ranges::none_of(memberships, is_other_nodes);
}

std::vector<std::string> read_meminfo_without_cpus() {
    std::vector<std::string> meminfos;
    for (const auto& numa_node : expand_glob("/sys/devices/system/node/node[0-9]*")) {
        const auto cpus = read_file(numa_node + "/cpulist");
        if (cpus && trim(*cpus).empty()) meminfos.push_back(read_file(numa_node + "/meminfo").value_or(""));
    }
    return meminfos;
}

// meminfo has only those of the default size. Each size has a folder like "hugepages-2048kB".
Bytes read_surplus_huge_pages() {
    Bytes sum;
    for (const auto& path : expand_glob("/sys/kernel/mm/hugepages/hugepages-*kB")) {
        const std::string_view size = split_once(split_once(base_name(path), '-').second, 'k').first;
        const auto folder = Dir::find(path);
        const auto count = folder ? folder->read_number("surplus_hugepages") : std::nullopt;
        sum += kib(count.value_or(0) * parse_number<std::uint64_t>(size).value_or(0));
    }
    return sum;
}

KernelFigures read_kernel_figures() {
    const std::string zoneinfo = read_file("/proc/zoneinfo").value_or("");
    const std::string arcstats = read_file("/proc/spl/kstat/zfs/arcstats").value_or("");
    const auto meminfo = read_file("/proc/meminfo");
    if (!meminfo) throw SystemError(ENOENT, "read", "/proc/meminfo");
    return parse_kernel_figures({*meminfo, zoneinfo, arcstats, read_meminfo_without_cpus(), read_surplus_huge_pages()},
                                page_size());
}

// What a process has resident. A page that several share is counted for each.
MemoryUsage memory_of_process(Pid pid) {
    const std::string status = read_proc_file(pid, "status");
    MemoryUsage usage;
    usage.anonymous = kib(keyed_number(status, "RssAnon:").value_or(0));
    usage.shared = kib(keyed_number(status, "RssShmem:").value_or(0));
    usage.total = usage.anonymous + usage.shared;
    return usage;
}

MemoryUsage measure_job(const JobTree& tree) {
    if (const auto charged = tree.memory()) return *charged;
    MemoryUsage usage;
    for (const Pid pid : tree.processes()) usage += memory_of_process(pid);
    return usage;
}

void measure_jobs(Node& node, AccountFacts& facts) {
    Bytes shared_by_jobs;
    for (const auto& job : node.list_jobs()) {
        if (job.dirs.empty()) continue;
        const auto tree = node.open_tree(job);
        const MemoryUsage usage = measure_job(*tree);
        const bool has_ended = node.verdict(job) == Verdict::dead;
        const bool is_uncharged = !tree->charged_memory() && tree->occupancy() == Occupancy::populated;
        if (is_uncharged && !has_ended) facts.has_job_without_memory_cgroup = true;
        auto& list = has_ended ? facts.ended_jobs : facts.running_jobs;
        list.push_back({"job " + job.name, usage});
        shared_by_jobs += usage.shared;
    }
    facts.stranded_shared = node.layout().memory_at_root().value_or(MemoryUsage{}).shared - shared_by_jobs;
}

// A path through a network filesystem could hang, and a mount that another one covers cannot be measured.
bool can_be_measured(const Mount& mount, const std::vector<Mount>& mounts) {
    const auto may_hang = [&](const Mount& other) {
        return is_within(mount.point, other.point) && !is_local_filesystem(other.type);
    };
    return std::ranges::none_of(mounts, may_hang) && mount_of(mounts, mount.point).value_or(Mount{}).id == mount.id;
}

std::vector<NamedSize> measure_tmpfs_mounts() {
    const auto mounts = read_mounts(own_pid());
    std::set<dev_t> measured;
    std::vector<NamedSize> sizes;
    for (const auto& mount : mounts) {
        if (!list_has("tmpfs,rootfs", mount.type) || measured.contains(mount.device)) continue;
        struct statvfs status {};
        if (!can_be_measured(mount, mounts) || ::statvfs(mount.point.c_str(), &status) != 0) continue;
        measured.insert(mount.device);
        sizes.push_back({mount.point, Bytes{(status.f_blocks - status.f_bfree) * status.f_frsize}});
    }
    return sizes;
}

// The verdict rests on the jobs' figures and the node's, so those are read last and close together.
MemoryAccount complete_account(Node& node, AccountFacts facts) {
    measure_jobs(node, facts);
    facts.node = read_kernel_figures();
    facts.handed_out = memory_handed_out(node.config().slurm, node.settings().node_name, facts.node.total);
    return draw_up_account(facts);
}

// All that runs outside this node's jobs. A unit without a memory cgroup is measured by its processes.
std::vector<NamedUsage> measure_units(Node& node) {
    std::map<std::pair<std::string, std::string>, std::vector<Pid>> by_name_and_path;
    for (const auto& [pid, process] : node.processes()) {
        const auto memberships = read_memberships(pid);
        if (is_in_job_of(node.settings().node_name, memberships)) continue;
        Unit unit = unit_of(memberships);
        if (unit.name.empty()) unit.name = "command " + process.command;
        by_name_and_path[{unit.name, unit.path}].push_back(pid);
    }
    std::vector<NamedUsage> units;
    for (const auto& [name_and_path, pids] : by_name_and_path) {
        const auto& [name, path] = name_and_path;
        const auto charged = path.empty() ? std::nullopt : node.layout().memory_of_unit(path);
        units.push_back({name, charged.value_or(MemoryUsage{})});
        if (charged) continue;
        for (const Pid pid : pids) units.back().usage += memory_of_process(pid);
    }
    return units;
}

}  // namespace

MemoryAccount take_quick_memory_account(Node& node) { return complete_account(node, {}); }

MemoryAccount take_memory_account(Node& node) {
    AccountFacts facts;
    facts.tmpfs_mounts = measure_tmpfs_mounts();
    for (const auto& [job, counts] : jobs_with_leftovers(node)) facts.leftovers.push_back({"job " + job, counts.bytes});
    facts.units = measure_units(node);
    return complete_account(node, std::move(facts));
}

PhaseResult note_memory_holders(Pass& pass) {
    constexpr std::size_t kMostHolders = 5;
    constexpr Duration kTimeForAccount = 10s;
    // A later account would say little about the kill.
    constexpr Duration kLatestAccount = 2min;
    auto& holders = pass.outcome.memory_holders;
    if (pass.outcome.oom != Oom::node || !holders.empty() || pass.options.slurm_awaits_reclaim()) return std::nullopt;
    if (pass.is_dry_run || !pass.job.mark || pass.node.now() - pass.job.mark->at > kLatestAccount) return std::nullopt;

    const auto look = [](Node& node) { return take_memory_account(node).holders; };
    const auto error = failure_of(
        [&] { holders = look_from_child(pass.node.config(), Deadline(kTimeForAccount), look).value_or(holders); });
    if (error) pass.node.log().debug("job={} phase=account error=\"{}\"", pass.job.name, *error);
    std::erase_if(holders, [](const MemoryHolder& holder) { return is_given_back(holder.part); });
    keep_first(holders, kMostHolders);
    return std::nullopt;
}

}  // namespace cgreap
