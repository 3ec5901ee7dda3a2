// SPDX-License-Identifier: GPL-2.0-or-later
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include "common/cgroup/hold.h"
#include "common/cgroup/open_tree.h"
#include "common/proc/mounts.h"

namespace cgreap {
namespace {

bool says_populated(std::string_view events) { return contains(events, "populated 1"); }

class V2Tree final : public OpenTree {
public:
    using OpenTree::OpenTree;

    Occupancy occupancy() const override {
        Occupancy most = Occupancy::gone;
        for (const auto& branch : branches()) {
            const auto events = branch.dir.read("cgroup.events");
            if (events) most = std::max(most, says_populated(*events) ? Occupancy::populated : Occupancy::empty);
        }
        return most;
    }

    void kill() override {
        for (const auto& branch : branches()) {
            const int code = branch.dir.write("cgroup.kill", "1");
            if (code == ENOENT) kill_by_signal(branch.dir);  // before Linux 5.14
            branch.dir.check(code, "write", "cgroup.kill");
        }
    }

    void wait_until_empty(Deadline deadline) const override {
        for (const auto& branch : branches()) {
            const Fd events = branch.dir.open_file("cgroup.events", O_RDONLY);
            std::string text;
            while (events && read_all(events, text) == 0 && says_populated(text) &&
                   poll_until(events, POLLPRI, deadline)) {
                text.clear();
                ::lseek(events.get(), 0, SEEK_SET);
            }
        }
    }

    bool hold() override {
        return std::ranges::all_of(branches(), [&](const Branch& branch) {
            if (has_hold(branch.dir)) return true;
            const bool placed = place_hold(branch.dir) == 0;
            if (placed) ++own_holds_;
            return placed;
        });
    }

    // A hold that this process has placed itself is not counted among the directories that the job has left.
    std::size_t remove(std::size_t most) override {
        const std::size_t count = OpenTree::remove(most);
        return is_removed() ? count - std::min(count, own_holds_) : count;
    }

    bool is_held() const override {
        return std::ranges::all_of(branches(), [](const Branch& branch) { return has_hold(branch.dir); });
    }

    void reclaim(const KeepGoing& keep_going, unsigned writers) override {
        for (const auto& branch : branches()) reclaim_v2(branch.dir, keep_going, writers);
    }

private:
    std::size_t own_holds_ = 0;
};

class V2Layout final : public Layout {
public:
    using Layout::Layout;

    CgroupVersion version() const override { return CgroupVersion::v2; }

    std::vector<JobDir> list_job_dirs() const override {
        std::vector<JobDir> dirs;
        for (auto& entry : root().subdirectories()) {
            if (parse_job_dir_name(entry.name)) dirs.push_back({.name = std::move(entry.name), .inode = entry.inode});
        }
        return dirs;
    }

    std::vector<JobDir> find_job_dirs(JobId job, const std::vector<std::string>& sluids) const override {
        std::vector<JobDir> dirs{{.name = job_dir_name(job)}};
        for (const auto& sluid : sluids) dirs.push_back({.name = sluid});
        std::erase_if(dirs, [&](const JobDir& dir) { return !parse_job_dir_name(dir.name) || !root().has(dir.name); });
        return dirs;
    }

    std::unique_ptr<JobTree> open(const std::vector<JobDir>& dirs) const override {
        return std::make_unique<V2Tree>(*this, dirs);
    }

    void remove_empty_user_dirs() const override {}

    void move_self_to_top() const override {
        if (Dir::open(mount()).write("cgroup.procs", "0") == 0) return;
        // The top of the mount takes no process in a container. `system` is where slurmstepd itself goes.
        root().write("system/cgroup.procs", "0");
    }

    MemcgCensus count_memcgs() const override {
        const std::string stat = Dir::open(mount()).read("cgroup.stat").value_or("");
        // Before Linux 6.12 only cgroups as such are counted, with or without the memory controller.
        const auto count = [&](std::string_view key, std::string_view older_key) {
            return keyed_number(stat, key).value_or(keyed_number(stat, older_key).value_or(0));
        };
        return {count("nr_subsys_memory", "nr_descendants"), count("nr_dying_subsys_memory", "nr_dying_descendants")};
    }

    std::optional<MemoryUsage> memory_of_unit(const std::string& path) const override {
        const auto unit = is_within(root().path(), mount() + path) ? std::nullopt : Dir::find(mount() + path);
        return unit ? read_memory_usage(version(), *unit) : std::nullopt;
    }

    void reclaim_at_root(const KeepGoing& keep_going) const override {
        // The ways around an older kernel set limits, which here would bind the next job.
        const int code = root().write("memory.reclaim", "0 swappiness=0");
        if (code == ENOENT) throw Error("reclaim at Slurm's root needs memory.reclaim, from Linux 5.19");
        if (code == EINVAL && reclaim_would_swap(memory_at_root().value_or(MemoryUsage{}), read_node_memory()))
            throw Error("before Linux 6.11, reclaim at Slurm's root would swap out shared memory");
        reclaim_v2(root(), keep_going);
    }

private:
    const Dir& root() const { return hierarchies().front().root; }
};

}  // namespace

std::unique_ptr<Layout> discover_v2(const RootHints& hints) {
    const auto candidates = v2_root_candidates(hints);
    auto root = find_root(CgroupVersion::v2, "", candidates);
    if (!root) throw NoSlurmRoot(fmt::format("; looked for {}", escape(join(candidates, " and "))));
    const std::string mount =
        hints.root.empty() ? hints.mount : mount_of(read_mounts(own_pid()), hints.root).value_or(Mount{}).point;
    std::vector<Hierarchy> hierarchies;
    Dir locked_by_slurm = root->reopen();
    hierarchies.push_back({"", std::move(*root), std::move(locked_by_slurm)});
    return std::make_unique<V2Layout>(std::move(hierarchies), mount);
}

}  // namespace cgreap
