// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/job/node.h"
#include "tests/unit/simulated_slurm.h"

namespace cgreap {

// No process of the machine that runs the tests has this pid.
inline constexpr Pid kSimulatedTask{0x7ffffff0};

class SimulatedTree final : public JobTree {
public:
    SimulatedTree(SimulatedSlurm& slurm, SimulatedJob& job) : slurm_(slurm), job_(job), dirs_(job.dirs) {}
    ~SimulatedTree() override {
        for (const auto& dir : locked_) dir->locked = false;
    }

    std::size_t count_dirs() const override { return dirs_.size(); }
    bool has_only_hold() const override { return is_held() && occupancy() == Occupancy::empty; }
    MemoryEvents memory_events() const override { return {}; }
    std::set<CgroupId> memory_cgroups() const override { return {CgroupId{}}; }
    bool is_removed() const override { return dirs_.empty(); }
    void wait_until_empty(Deadline /*deadline*/) const override { slurm_.move_on(); }
    std::vector<Pid> lock_holders() const override { return {}; }
    void kill_only(std::span<const Pid> /*pids*/) override { kill(); }

    bool try_lock() override {
        for (const auto& dir : dirs_) {
            if (std::exchange(dir->locked, true)) return false;
            locked_.push_back(dir);
        }
        return true;
    }

    Occupancy occupancy() const override {
        slurm_.move_on();
        if (dirs_.empty()) return Occupancy::gone;
        const bool populated = std::ranges::any_of(dirs_, [](const auto& dir) { return dir->processes > 0; });
        return populated ? Occupancy::populated : Occupancy::empty;
    }

    std::vector<Pid> processes() const override {
        slurm_.move_on();
        return {kSimulatedTask};
    }

    std::optional<MemoryUsage> memory() const override {
        slurm_.move_on();
        if (dirs_.empty()) return std::nullopt;
        MemoryUsage usage;
        for (const auto& dir : dirs_) usage += {.total = dir->cache, .cache = dir->cache};
        if (slurm_.is_cache_hidden()) usage.cache = std::min(usage.cache, kib(100));
        return usage;
    }

    std::optional<Bytes> charged_memory() const override {
        const auto usage = memory();
        return usage ? std::optional(usage->total) : std::nullopt;
    }

    void kill() override {
        for (const auto& dir : begin("kill")) {
            if (!dir->unkillable) dir->processes = 0;
        }
    }

    bool is_held() const override {
        return std::ranges::all_of(dirs_, [&](const auto& dir) { return is_held(*dir); });
    }

    bool hold() override {
        for (const auto& dir : begin("hold"))
            (slurm_.version == CgroupVersion::v1 ? dir->is_set_aside : dir->held) = true;
        return true;
    }

    std::size_t remove(std::size_t /*most*/) override {
        for (const auto& dir : begin("remove")) {
            if (std::ranges::count(locked_, dir) == 0) slurm_.harms.emplace_back("remove without the lock");
            if (dir->processes == 0) dir->exists = false;
        }
        const auto is_gone = [](const auto& dir) { return !dir->exists; };
        std::erase_if(job_.dirs, is_gone);
        return std::erase_if(dirs_, is_gone);
    }

    void reclaim(const KeepGoing& keep_going, unsigned /*writers*/) override {
        for (const auto& dir : dirs_) {
            while (dir->cache > Bytes{} && keep_going()) {
                slurm_.act_on(*dir, "reclaim");
                const bool is_safe = is_held(*dir) && std::ranges::count(locked_, dir) > 0;
                if (!is_safe) slurm_.harms.emplace_back("reclaim where Slurm or cgreap may remove");
                dir->cache = dir->cache - mib(64);
                slurm_.move_on();
            }
        }
    }

private:
    using Dirs = std::vector<std::shared_ptr<SimulatedDir>>;

    bool is_held(const SimulatedDir& dir) const {
        return slurm_.version == CgroupVersion::v1 ? dir.is_set_aside : dir.held;
    }

    // Slurm may move on between the last probe and the action.
    const Dirs& begin(std::string_view action) {
        slurm_.move_on();
        for (const auto& dir : dirs_) slurm_.act_on(*dir, action);
        return dirs_;
    }

    SimulatedSlurm& slurm_;
    SimulatedJob& job_;
    Dirs dirs_;
    Dirs locked_;
};

class SimulatedLayout final : public Layout {
public:
    explicit SimulatedLayout(SimulatedSlurm& slurm) : Layout({}, ""), slurm_(slurm) {}

    CgroupVersion version() const override { return slurm_.version; }
    void remove_empty_user_dirs() const override {}
    void move_self_to_top() const override {}
    MemcgCensus count_memcgs() const override { return {}; }
    std::optional<MemoryUsage> memory_of_unit(const std::string& /*path*/) const override { return std::nullopt; }
    void reclaim_at_root(const KeepGoing& /*keep_going*/) const override {}

    std::vector<JobDir> list_job_dirs() const override {
        std::vector<JobDir> dirs;
        for (const auto& job : slurm_.jobs) append(dirs, find_job_dirs(job.id, {}));
        return dirs;
    }

    std::vector<JobDir> find_job_dirs(JobId job, const std::vector<std::string>& /*sluids*/) const override {
        slurm_.move_on();
        return {slurm_.jobs.at(raw(job)).dirs.size(), JobDir{.name = job_dir_name(job)}};
    }

    std::unique_ptr<JobTree> open(const std::vector<JobDir>& dirs) const override {
        const auto id = dirs.empty() ? std::nullopt : parse_job_dir_name(dirs.front().name).value_or(JobDirName{}).id;
        return std::make_unique<SimulatedTree>(slurm_, id ? slurm_.jobs.at(raw(*id)) : job_without_dirs_);
    }

    std::optional<SlurmLock> try_lock() const override {
        slurm_.move_on();
        auto root = slurm_.chance(10) ? std::nullopt : slurm_.try_lock_root();
        if (!root) return std::nullopt;
        SlurmLock lock;
        lock.push_back(std::move(*root));
        return lock;
    }

private:
    SimulatedSlurm& slurm_;
    mutable SimulatedJob job_without_dirs_;
};

// One process's view of the simulation. StateDir and its locks are real.
class SimulatedNode final : public Node {
public:
    SimulatedNode(Config config, SimulatedSlurm& slurm)
        : Node(std::move(config), std::make_unique<SimulatedLayout>(slurm)), slurm_(slurm) {}

    Timestamp now() override { return slurm_.now(); }

    // Much more time passes than was asked for, which keeps the retry loops short.
    void sleep(Duration time) override {
        slurm_.pass(time + 2s);
        slurm_.move_on();
    }

    bool supervise(const std::function<void()>& work, const std::function<bool()>& /*keep_waiting*/,
                   bool /*yields_cpu*/) override {
        work();
        return true;
    }

    // Only the controller knows of a job that has not had a step yet.
    std::vector<PresentJob> present_jobs(Duration /*max_age*/) override {
        std::vector<PresentJob> present;
        for (const auto& job : slurm_.jobs) {
            if (job.phase == SimulatedJob::Phase::allocated && job.recorded) present.push_back({job.id, job.uid});
        }
        slurm_.move_on();
        return present;
    }

    std::vector<Pid> dying_among(std::vector<Pid> pids) override {
        std::erase_if(pids, [&](Pid pid) { return pid != kSimulatedTask || !slurm_.chance(2); });
        return pids;
    }
    std::optional<std::vector<OpenFileCache>> cache_in_open_files() override {
        return std::vector{OpenFileCache{.size = slurm_.chance(3) ? mib(40) : Bytes{}}};
    }
    bool write_dirty_pages(Duration /*limit*/) override {
        ++slurm_.syncs;
        return true;
    }
    NodeMemory node_memory() override { return {}; }
    void start_follower() override { slurm_.follower_is_starting = true; }

private:
    SimulatedJob& simulated(JobId id) { return slurm_.jobs.at(raw(id)); }

    // The slurmstepd of a run that has ended has closed its socket.
    StepdProbe probe_sockets(JobId id) override { return {.listening = probe_stepds({.id = id}).listening}; }

    StepdProbe probe_stepds(const Job& asked) override {
        slurm_.move_on();
        const SimulatedJob& job = simulated(asked.id.value_or(JobId{}));
        if (!job.stepd) return {};
        if (job.phase == SimulatedJob::Phase::allocated) return {.listening = Presence::present};
        return {.process = Pid{8}};
    }

    Allocations fetch_allocations(std::span<const Job> /*jobs*/) override {
        if (slurm_.chance(10)) throw Error("the controller is away");
        Allocations allocations;
        for (const auto& job : slurm_.jobs) {
            if (job.phase != SimulatedJob::Phase::not_here) allocations.here.insert(to_string(job.id));
        }
        return allocations;
    }

    SimulatedSlurm& slurm_;
};

}  // namespace cgreap
