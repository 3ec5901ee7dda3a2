// SPDX-License-Identifier: GPL-2.0-or-later
#include <future>
#include <thread>

#include "common/cgroup/hold.h"
#include "common/cgroup/open_tree.h"
#include "common/sys/walk.h"

namespace cgreap {
namespace {

class V1Tree final : public OpenTree {
public:
    using OpenTree::OpenTree;

    Occupancy occupancy() const override {
        Occupancy most = Occupancy::gone;
        for (const auto& branch : branches()) {
            if (!branch.dir.has("cgroup.procs")) continue;
            if (has_processes_below(branch.dir)) return Occupancy::populated;
            most = Occupancy::empty;
        }
        return most;
    }

    void kill() override {
        for (const auto& branch : branches()) kill_by_signal(branch.dir);
        // A frozen task takes its signal only when thawed. In this order it never runs again.
        for (const auto& branch : branches()) {
            if (!list_has(branch.hierarchy->controllers, "freezer")) continue;
            for_each_folder(branch.dir, [](const Dir& cgroup) { cgroup.write("freezer.state", "THAWED"); });
        }
    }

    void wait_until_empty(Deadline deadline) const override {
        while (!deadline.passed() && occupancy() == Occupancy::populated) std::this_thread::sleep_for(5ms);
    }

    // Under another name the directory is out of every later run's way, so it needs no hold.
    bool hold() override {
        for (auto& branch : branches()) {
            if (!is_inheritable(branch)) continue;
            if (!branch.is_in_place()) return false;
            branch.name = set_aside(branch.parent(), branch.name);
        }
        return true;
    }

    bool is_held() const override {
        return std::ranges::none_of(branches(), [&](const Branch& branch) { return is_inheritable(branch); });
    }

    void reclaim(const KeepGoing& keep_going, unsigned writers) override {
        // Before Linux 5.16 each write sleeps for 1.7 s over what it cannot free, and in a row they would seem stalled.
        std::vector<std::future<void>> writes;
        for (const auto& branch : branches()) {
            if (!has_memory(branch) || !keep_going()) continue;
            // Most jobs have one, and a stall shows best in the process's first thread.
            const auto launch = writes.empty() ? std::launch::deferred : std::launch::async;
            writes.push_back(std::async(launch, force_empty_v1, std::cref(branch.dir), writers));
        }
        for (auto& write : writes) write.get();
    }

private:
    bool is_inheritable(const Branch& branch) const { return has_memory(branch) && !is_set_aside(branch.name); }
};

class V1Layout final : public Layout {
public:
    using Layout::Layout;

    CgroupVersion version() const override { return CgroupVersion::v1; }

    std::vector<JobDir> list_job_dirs() const override {
        std::vector<JobDir> dirs;
        for (std::size_t index = 0; index < hierarchies().size(); ++index) {
            const Dir& root = hierarchies()[index].root;
            for (const auto& user : root.subdirectories()) {
                const auto uid = parse_user_dir_name(user.name);
                const auto user_dir = uid ? root.child(user) : std::nullopt;
                if (!user_dir) continue;
                for (auto& job : user_dir->subdirectories()) {
                    const auto name = parse_job_dir_name(job.name);
                    if (name && name->id) dirs.push_back({index, uid, std::move(job.name), job.inode});
                }
            }
        }
        return dirs;
    }

    std::vector<JobDir> find_job_dirs(JobId job, const std::vector<std::string>& /*sluids*/) const override {
        auto dirs = list_job_dirs();
        std::erase_if(dirs,
                      [&](const JobDir& dir) { return parse_job_dir_name(dir.name).value_or(JobDirName{}).id != job; });
        return dirs;
    }

    std::unique_ptr<JobTree> open(const std::vector<JobDir>& dirs) const override {
        return std::make_unique<V1Tree>(*this, dirs);
    }

    // Slurm makes uid_N and the job below it under one hold of its lock.
    void remove_empty_user_dirs() const override {
        for (const auto& hierarchy : hierarchies()) {
            for (const auto& user : hierarchy.root.subdirectories()) {
                const auto status = parse_user_dir_name(user.name) ? hierarchy.root.status_of(user.name) : std::nullopt;
                if (!status || status->st_nlink > 2) continue;
                const Dir lock = hierarchy.locked_by_slurm.reopen();
                std::size_t removed = 0;
                if (try_lock_until(lock.fd(), Deadline(1s))) remove_cgroup(hierarchy.root, user.name, removed);
            }
        }
    }

    // systemd also keeps its units in hierarchies that Slurm does not use.
    void move_self_to_top() const override {
        const auto mounts = Dir::find(mount());
        if (!mounts) return;
        // The layout of a node without a Slurm root may be on v2.
        if (cgroup_version_of(*mounts)) {
            mounts->write("cgroup.procs", "0");
            return;
        }
        for (const auto& entry : mounts->subdirectories()) {
            const auto top = mounts->child(entry.name);
            if (top && cgroup_version_of(*top)) top->write("cgroup.procs", "0");
        }
    }

    MemcgCensus count_memcgs() const override {
        const Hierarchy* memory = memory_hierarchy();
        MemcgCensus census;
        if (memory == nullptr) return census;
        for_each_folder(memory->locked_by_slurm, [&](const Dir&) { ++census.live; });
        const std::string table = read_file("/proc/cgroups").value_or("");
        for (const auto line : split(table, "\n")) {
            const auto columns = split(line);
            if (columns.size() < 3 || columns[0] != "memory") continue;
            census.dying = std::max(parse_number<std::uint64_t>(columns[2]).value_or(0), census.live) - census.live;
        }
        return census;
    }

    // Where Slurm does not use the memory hierarchy, its jobs are charged to slurmd's unit.
    std::optional<MemoryUsage> memory_of_unit(const std::string& path) const override {
        const Hierarchy* memory = memory_hierarchy();
        const auto unit = memory != nullptr ? Dir::find(memory->locked_by_slurm.path() + path) : std::nullopt;
        return unit ? read_memory_usage(version(), *unit) : std::nullopt;
    }

    void reclaim_at_root(const KeepGoing& keep_going) const override {
        const auto usage = memory_at_root();
        if (!usage) return;
        const NodeMemory node = read_node_memory();
        if (unflushed(*usage, node) > Bytes{})
            throw Error("pages under Slurm's root are still being written; try again later");
        if (reclaim_would_swap(*usage, node))
            throw Error("on cgroup v1, reclaim at Slurm's root would swap out shared memory");
        if (keep_going()) force_empty_v1(memory_hierarchy()->root);
    }
};

}  // namespace

std::unique_ptr<Layout> empty_layout(const std::string& mount) {
    return std::make_unique<V1Layout>(std::vector<Hierarchy>{}, mount);
}

std::unique_ptr<Layout> discover_v1(const RootHints& hints) {
    const auto candidates = v1_root_candidates(hints);
    std::vector<Hierarchy> hierarchies;
    for (const auto& mount : find_v1_mounts(hints.mount)) {
        auto root = find_root(CgroupVersion::v1, mount.path, candidates);
        if (!root) continue;
        Dir top = Dir::open(mount.path);
        hierarchies.push_back({mount.controllers, std::move(*root), std::move(top)});
    }
    if (hierarchies.empty()) {
        throw NoSlurmRoot(fmt::format("; looked for {} in each hierarchy under {}", escape(join(candidates, " and ")),
                                      escape(hints.mount)));
    }
    return std::make_unique<V1Layout>(std::move(hierarchies), hints.mount);
}

}  // namespace cgreap
