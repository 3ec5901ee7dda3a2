// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/memory/measure.h"

#include <sys/statvfs.h>

#include "common/leftovers/staying_things.h"
#include "common/memory/shortage.h"
#include "common/memory/units.h"
#include "common/proc/mounts.h"
#include "common/sys/host.h"

namespace cgreap {
namespace {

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

MemoryUsage measure_job(const JobTree& tree) {
    if (const auto charged = tree.memory()) return *charged;
    MemoryUsage usage;
    for (const Pid pid : tree.processes()) usage += memory_of_process(pid);
    return usage;
}

void measure_jobs(LocalNode& node, AccountFacts& facts) {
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
    facts.stranded_shared = node.memory_at_root().value_or(MemoryUsage{}).shared - shared_by_jobs;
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
MemoryAccount complete_account(LocalNode& node, AccountFacts facts) {
    measure_jobs(node, facts);
    facts.node = read_kernel_figures();
    facts.handed_out = memory_handed_out(node.config().slurm, node.settings().node_name, facts.node.total);
    return draw_up_account(facts);
}

}  // namespace

MemoryAccount take_quick_memory_account(LocalNode& node) { return complete_account(node, {}); }

MemoryAccount take_memory_account(LocalNode& node) {
    AccountFacts facts;
    facts.tmpfs_mounts = measure_tmpfs_mounts();
    for (const auto& [job, counts] : jobs_with_leftovers(node)) facts.leftovers.push_back({"job " + job, counts.bytes});
    facts.units = measure_units(node.layout(), node.settings().node_name);
    return complete_account(node, std::move(facts));
}

}  // namespace cgreap
