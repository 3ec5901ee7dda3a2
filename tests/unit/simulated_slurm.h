// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <array>
#include <random>

#include "common/cgroup/counters.h"
#include "common/state/record.h"

namespace cgreap {

// A process that dies on the spot, which no handler of the reaping code catches.
struct Crash {};

// No account of the machine that runs the tests should have these ids.
inline constexpr Uid kAlice{47'001};
inline constexpr Uid kBob{47'002};

// A job's memory directory. On v1 one that was set aside is out of reach of later runs.
struct SimulatedDir {
    bool exists = true;
    bool is_set_aside = false;
    bool used_by_live_run = false;
    bool held = false;
    bool locked = false;
    bool unkillable = false;
    int processes = 0;
    Bytes cache;
};

struct SimulatedJob {
    enum class Phase { not_here, allocated, ending };

    JobId id{};
    Uid uid = kAlice;
    Phase phase = Phase::not_here;
    std::uint32_t runs = 0;
    bool stepd = false;
    bool recorded = false;  // the present run
    bool epilog_is_due = false;
    bool rarely_has_step = false;                     // as under salloc
    std::vector<std::shared_ptr<SimulatedDir>> dirs;  // the latest last

    bool has_unkillable_task() const {
        return std::ranges::any_of(dirs, [](const auto& dir) { return dir->unkillable && dir->processes > 0; });
    }
};

// Slurm, the plugin and the kernel. They move on at random whenever the code under test makes a call.
class SimulatedSlurm {
public:
    using Phase = SimulatedJob::Phase;
    static constexpr std::size_t kJobs = 3;

    SimulatedSlurm(unsigned seed, CgroupVersion cgroup_version, const std::string& folder)
        : version(cgroup_version), state(folder, "node1"), random_(seed), lock_file_(Dir::open(folder)) {
        for (std::size_t i = 0; i < kJobs; ++i) jobs.at(i).id = static_cast<JobId>(i);
        jobs.back().uid = kBob;
    }

    CgroupVersion version;
    Store state;
    std::array<SimulatedJob, kJobs> jobs;
    std::vector<std::string> harms;
    std::size_t actions = 0;
    std::size_t actions_beside_running_job = 0;
    std::size_t syncs = 0;
    bool restless = true;
    bool follower_is_starting = false;
    bool tasks_stay_stuck_for_long = false;
    bool has_true_wall_clock = false;  // real files are dated by it
    std::function<void()> another_process;
    std::function<void()> before_change = [] {};
    std::function<void(const SimulatedJob&)> after_change = [](const SimulatedJob&) {};

    bool chance(unsigned one_in) { return restless && random_() % one_in == 0; }
    SimulatedJob& any_job() { return jobs.at(random_() % kJobs); }
    void pass(Duration time) { uptime_ += time; }

    bool has_running_job(Uid uid) const {
        return std::ranges::any_of(jobs,
                                   [&](const auto& job) { return job.uid == uid && job.phase == Phase::allocated; });
    }

    void hide_cache_for(Duration time) { cache_is_hidden_until_ = uptime_ + time; }
    bool is_cache_hidden() const { return uptime_ < cache_is_hidden_until_; }

    // The wall clock jumps about, and only the removal of files may depend on it.
    Timestamp now() {
        uptime_ += 1ms;
        if (has_true_wall_clock) return {wall_clock(), uptime_, false};
        return {Time(std::chrono::seconds(1'000'000 + random_() % 100'000)), uptime_, false};
    }

    void move_on() {
        while (chance(2)) {
            SimulatedJob& job = any_job();
            before_change();
            change(job);
            after_change(job);
        }
        if (depth_ < 2 && chance(60)) {
            ++depth_;
            another_process();
            --depth_;
        }
        if (chance(200)) throw Crash{};
    }

    void act_on(const SimulatedDir& dir, std::string_view action) {
        ++actions;
        if (has_running_job(kAlice) || has_running_job(kBob)) ++actions_beside_running_job;
        if (dir.used_by_live_run) harms.emplace_back(action);
    }

    // A real flock, since SlurmLock is made of descriptors.
    std::optional<Dir> try_lock_root() const {
        Dir lock = lock_file_.reopen();
        if (!try_lock(lock.fd())) return std::nullopt;
        return lock;
    }

    static void end_run(SimulatedJob& job) {
        job.phase = Phase::ending;
        job.epilog_is_due = true;
        for (const auto& dir : job.dirs) dir->used_by_live_run = false;
    }

private:
    // The plugin begins the run before Slurm makes a directory.
    void start_stepd(SimulatedJob& job) {
        job.stepd = true;
        const bool is_new_run = !std::exchange(job.recorded, true);
        note_starting_step(state, job.id, [&](const auto&, const auto&) -> std::optional<Run> {
            if (!is_new_run) return std::nullopt;
            return Run{.uid = job.uid, .started = now(), .stepds_have_claims = true};
        });
        if (is_new_run && version == CgroupVersion::v1 && !job.dirs.empty()) job.dirs.back()->is_set_aside = true;
    }

    void start_task(SimulatedJob& job) {
        if (job.dirs.empty() || job.dirs.back()->is_set_aside) job.dirs.push_back(std::make_shared<SimulatedDir>());
        SimulatedDir& dir = *job.dirs.back();
        dir.used_by_live_run = true;
        dir.held = dir.held || !chance(4);
        dir.unkillable = chance(5);
        ++dir.processes;
        dir.cache += mib(40);
    }

    void change(SimulatedJob& job) {
        const bool allocated = job.phase == Phase::allocated;
        switch (random_() % 8) {
            case 0:  // The job starts, or starts again after a requeue.
                if (job.phase != Phase::not_here || job.stepd) return;
                if (tasks_stay_stuck_for_long && job.has_unkillable_task() && !chance(30)) return;
                job.phase = Phase::allocated;
                job.recorded = false;
                ++job.runs;
                return;
            case 1:
                if (allocated && (!job.rarely_has_step || chance(8))) start_stepd(job);
                return;
            case 2:  // Slurm needs its lock to make or enter a directory.
                if (allocated && job.stepd && try_lock_root()) start_task(job);
                return;
            case 3:  // The slurmstepd exits, or is killed and leaves its tasks.
                if (job.stepd && !job.dirs.empty() && chance(2)) job.dirs.back()->processes = 0;
                job.stepd = false;
                return;
            case 4:
                if (allocated && chance(2)) end_run(job);
                return;
            case 5:  // The job leaves the node after its epilog, or when that is lost.
                if (job.phase != Phase::ending || (job.epilog_is_due && !chance(10))) return;
                job.phase = Phase::not_here;
                job.epilog_is_due = false;
                return;
            case 6:  // What its tasks are stuck on lets go.
                if (tasks_stay_stuck_for_long && !chance(30)) return;
                for (const auto& dir : job.dirs) dir->unkillable = false;
                return;
            default: pass(chance(20) ? Duration(11min) : 3s);
        }
    }

    std::mt19937 random_;
    Duration uptime_ = 1h;
    Duration cache_is_hidden_until_{};
    int depth_ = 0;
    Dir lock_file_;
};

}  // namespace cgreap
