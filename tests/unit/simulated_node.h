// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <deque>
#include <random>

#include "common/reap/reaper.h"

namespace cgreap {

// A worker that dies on the spot, which no handler of the reaping code catches.
struct Crash {};

// One job id on a simulated node with the plugin: Slurm's view of it, cgreap's files, and its directory.
struct SimulatedJob {
    enum class Phase { not_here, allocated, ending };
    Phase phase = Phase::not_here;
    bool stepd = false;

    std::optional<Time> mark;
    std::optional<Time> run_started;
    bool recorded = false;  // the present run
    std::optional<Outcome> progress;

    int directory = 0;  // changes when it is made anew
    bool exists = false;
    bool used_by_live_run = false;
    bool held = false;
    bool locked = false;
    bool unkillable = false;
    int processes = 0;
    Bytes cache;
};

// Slurm and the kernel move on at random whenever the code under test makes a call.
class SimulatedNode final : public Surroundings {
public:
    static constexpr std::size_t kJobs = 3;

    explicit SimulatedNode(unsigned seed) : random_(seed) {}

    std::array<SimulatedJob, kJobs> jobs;
    std::vector<std::string> harms;
    std::size_t actions = 0;
    bool restless = true;
    std::function<void()> another_worker;

    bool chance(unsigned one_in) { return random_() % one_in == 0; }
    std::size_t any_job() { return random_() % kJobs; }
    void pass(Duration time) { now_ += time; }

    void move_on() {
        now_ += 1ms;
        if (!restless) return;
        while (!chance(2)) change(jobs.at(any_job()));
        if (!in_other_worker_ && chance(40)) {
            in_other_worker_ = true;
            another_worker();
            in_other_worker_ = false;
        }
        if (chance(150)) throw Crash{};
    }

    void act_on(const SimulatedJob& job, std::string_view action) {
        ++actions;
        if (job.used_by_live_run) harms.emplace_back(action);
    }

    void ask_controller() {
        asked_ = now();
        for (std::size_t i = 0; i < kJobs; ++i) listed_.at(i) = jobs.at(i).phase != SimulatedJob::Phase::not_here;
    }

    Time now() override { return now_ += 1ms; }

    Evidence probe(const Job& probed) override {
        move_on();
        const SimulatedJob& job = of(probed);
        Evidence evidence{job.stepd ? Presence::present : Presence::absent, job.mark, {}, job.run_started};
        if (asked_) evidence.controller = {*asked_, listed_.at(raw(*probed.id))};
        return evidence;
    }

    // The lock is a descriptor that only says whether it is still open.
    std::optional<SlurmLock> lock_slurm() override {
        move_on();
        if (restless && chance(10)) return std::nullopt;
        SlurmLock lock;
        lock.push_back(lock_file_.reopen());
        if (!try_lock(lock.back().fd())) return std::nullopt;
        return lock;
    }

    bool is_locked() const { return !try_lock(lock_file_.reopen().fd()); }
    void use_lock_file(Dir file) { lock_file_ = std::move(file); }

    bool includes_slurmstepd(std::span<const Pid> /*pids*/) override { return false; }
    std::vector<Process> describe(std::span<const Pid> /*pids*/) override { return {}; }
    std::vector<StuckTask> examine(std::span<const Pid> /*pids*/) override { return {}; }
    bool user_has_other_job(const Job& /*job*/, Uid /*uid*/) override { return restless && chance(3); }
    NodeMemory node_memory() override { return {}; }
    std::optional<Record> record(const Job& /*job*/) override { return std::nullopt; }

    bool supervise(const std::function<void()>& work, const std::function<bool()>& /*keep_waiting*/) override {
        work();
        return true;
    }

    Outcome progress(const Job& job) override {
        return of(job).progress.value_or(Outcome{.job = job.name, .uid = Uid{5}, .began = now()});
    }

    void report(const Job& job, const Outcome& /*before*/, const Outcome& after, Time /*known_dead_at*/) override {
        move_on();
        const bool closed = after.is_finished() || after.result == Result::requeued;
        of(job).progress = closed ? std::nullopt : std::optional(after);
    }

private:
    SimulatedJob& of(const Job& job) { return jobs.at(raw(job.id.value_or(JobId{}))); }

    void change(SimulatedJob& job) {
        using Phase = SimulatedJob::Phase;
        const bool allocated = job.phase == Phase::allocated;
        switch (random_() % 8) {
            case 0:  // a start, or a requeue
                if (job.phase != Phase::not_here || job.stepd) return;
                job.phase = Phase::allocated;
                job.recorded = false;
                return;
            case 1:  // a slurmstepd starts, and the plugin begins the run
                if (!allocated) return;
                job.stepd = true;
                job.mark.reset();
                if (!std::exchange(job.recorded, true)) job.run_started = now();
                return;
            case 2:  // it makes or enters the directory, under Slurm's lock
                if (!allocated || !job.stepd || is_locked()) return;
                if (!job.exists) ++job.directory;
                job.exists = job.used_by_live_run = true;
                job.held = job.held || !chance(4);
                job.unkillable = chance(5);
                ++job.processes;
                job.cache += mib(40);
                return;
            case 3:  // it exits, or is killed and leaves its tasks
                if (job.stepd && chance(2)) job.processes = 0;
                job.stepd = false;
                return;
            case 4:  // the epilog begins, unless it is lost
                if (!allocated || !chance(2)) return;
                job.phase = Phase::ending;
                job.used_by_live_run = false;
                if (!chance(5)) job.mark = now();
                return;
            case 5:
                if (job.phase == Phase::ending) job.phase = Phase::not_here;
                return;
            case 6: job.unkillable = false; return;
            default: now_ += chance(20) ? Duration(11min) : 3s;
        }
    }

    std::mt19937 random_;
    Time now_{1h};
    std::optional<Time> asked_;
    std::array<bool, kJobs> listed_{};
    bool in_other_worker_ = false;
    Dir lock_file_ = Dir::open("/");
};

class SimulatedTree final : public JobTree {
public:
    SimulatedTree(SimulatedNode& node, SimulatedJob& job)
        : node_(node), job_(job), opened_(job.exists ? job.directory : -1) {}
    ~SimulatedTree() override {
        if (has_lock_) job_.locked = false;
    }

    CgroupVersion version() const override { return CgroupVersion::v2; }
    std::size_t count_dirs() const override { return removed() ? 0 : 1; }
    MemoryEvents memory_events() const override { return {}; }
    bool removed() const override { return !job_.exists || job_.directory != opened_; }
    bool is_held() const override { return job_.held; }
    void wait_until_empty(Deadline /*deadline*/) const override { node_.move_on(); }
    bool try_lock() override { return has_lock_ = !std::exchange(job_.locked, true); }

    Occupancy occupancy() const override {
        node_.move_on();
        if (removed()) return Occupancy::gone;
        return job_.processes > 0 ? Occupancy::populated : Occupancy::empty;
    }

    std::vector<Pid> processes() const override {
        node_.move_on();
        return {Pid{9}};
    }

    std::optional<MemoryUsage> memory() const override {
        node_.move_on();
        return removed() ? std::nullopt : std::optional(MemoryUsage{.total = job_.cache, .cache = job_.cache});
    }

    // These three come after Slurm's lock, so Slurm may well move on first.
    void kill() override {
        if (begin("kill") && !job_.unkillable) job_.processes = 0;
    }

    bool hold() override { return begin("hold") && (job_.held = true); }

    std::size_t remove(std::size_t /*most*/) override {
        if (!begin("remove") || job_.processes > 0) return 0;
        if (!has_lock_) node_.harms.emplace_back("remove without the lock");
        job_.exists = job_.held = false;
        job_.cache = {};
        return 1;
    }

    void reclaim(const KeepGoing& keep_going) override {
        while (job_.cache > Bytes{} && keep_going() && !removed()) {
            node_.act_on(job_, "reclaim");
            if (!job_.held || !has_lock_) node_.harms.emplace_back("reclaim where Slurm or cgreap may remove");
            job_.cache = job_.cache - mib(64);
            node_.move_on();
        }
    }

private:
    bool begin(std::string_view action) {
        node_.move_on();
        if (!removed()) node_.act_on(job_, action);
        return !removed();
    }

    SimulatedNode& node_;
    SimulatedJob& job_;
    int opened_;
    bool has_lock_ = false;
};

}  // namespace cgreap
