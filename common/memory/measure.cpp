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

KernelFigures read_kernel_figures() {
    const std::string zoneinfo = read_file("/proc/zoneinfo").value_or("");
    const std::string arcstats = read_file("/proc/spl/kstat/zfs/arcstats").value_or("");
    const auto meminfo = read_file("/proc/meminfo");
    if (!meminfo) throw SystemError(ENOENT, "read", "/proc/meminfo");
    return parse_kernel_figures({*meminfo, zoneinfo, arcstats}, page_size());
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
        const MemoryUsage usage = measure_job(*node.open_tree(job));
        auto& list = node.verdict(job) == Verdict::dead ? facts.ended_jobs : facts.running_jobs;
        list.push_back({"job " + job.name, usage});
        shared_by_jobs += usage.shared;
    }
    const Hierarchy* hierarchy = node.layout().memory_hierarchy();
    if (hierarchy == nullptr) return;
    const auto at_root = read_memory_usage(node.layout().version(), hierarchy->root);
    facts.stranded_shared = at_root.value_or(MemoryUsage{}).shared - shared_by_jobs;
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
