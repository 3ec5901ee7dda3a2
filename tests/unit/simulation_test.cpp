// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/reap/cleanup.h"
#include "common/reap/follower.h"
#include "common/reap/worker.h"
#include "tests/unit/simulated_node.h"
#include "tests/unit/testing.h"

namespace cgreap {
namespace {

// Starts cgreap's processes on a simulated node, each of which may crash at any call.
class Simulation {
public:
    Simulation(unsigned seed, CgroupVersion version, ReclaimPolicy reclaim = ReclaimPolicy::yes)
        : log_file_(folder_.write("log", "")), reclaim_(reclaim), slurm_(seed, version, folder_.path()) {
        slurm_.another_process = [this] { run_any_process(); };
    }

    SimulatedSlurm& slurm() { return slurm_; }
    std::size_t follower_rounds() const { return follower_rounds_; }

    void run_any_process() {
        try {
            SimulatedJob& job = slurm_.any_job();
            if (job.epilog_is_due) return run_worker(job);
            if (slurm_.follower_is_starting) return run_follower();
            if (slurm_.chance(8)) return run_sweep();
            slurm_.move_on();
        } catch (const Crash&) {  // NOLINT(bugprone-empty-catch): the next process has to cope
        }
    }

    // The mark's time is taken while Slurm waits, but the worker may get to its work long after.
    void run_worker(SimulatedJob& job) {
        job.epilog_is_due = false;
        Foreground foreground{Fd()};
        const EndedMark mark{.at = slurm_.now(), .restarts = job.runs, .uid = Uid{5}, .user = "alice"};
        clean_ended_job(*open_node(), job.id, mark, foreground);
    }

    void run_follower() {
        slurm_.follower_is_starting = false;
        int rounds = 0;
        const auto sleep = [&](const std::set<Pid>& awaited, Duration longest) {
            ++follower_rounds_;
            if (++rounds > 20) throw Crash{};
            slurm_.pass(std::max(longest, 0ms));
            slurm_.move_on();
            return FollowerEvents{.exited = awaited};
        };
        follow(slurm_.state, {[&] { return open_node(); }, sleep});
    }

    void run_sweep() {
        const auto node = open_node();
        auto jobs = jobs_to_clean(survey_jobs(*node, AskController::if_undecided));
        clean_jobs(*node, std::move(jobs), time_to_see_stuck(node->settings()), {}, [](const auto&) {});
        hand_over_to_follower(*node);
    }

    std::shared_ptr<SimulatedDir> end_job_with_late_statistics() {
        slurm_.restless = false;
        auto dir = std::make_shared<SimulatedDir>(SimulatedDir{.cache = mib(40)});
        slurm_.jobs.front().dirs.push_back(dir);
        slurm_.hide_cache_for(1s);
        run_worker(slurm_.jobs.front());
        return dir;
    }

    // Ends every job, and takes away whatever one could wait for.
    void calm_down() {
        slurm_.restless = false;
        slurm_.pass(1h);
        for (auto& job : slurm_.jobs) {
            SimulatedSlurm::end_run(job);
            job.phase = SimulatedJob::Phase::not_here;
            job.stepd = false;
            for (const auto& dir : job.dirs) dir->unkillable = false;
        }
    }

    std::unique_ptr<Node> open_node() {
        Config config;
        config.plugin = PluginLine{};
        config.settings.state_dir = folder_.path();
        config.settings.reclaim = reclaim_;
        config.settings.node_name = "node1";
        config.settings.log_file = log_file_;
        return std::make_unique<SimulatedNode>(std::move(config), slurm_);
    }

private:
    ScratchFolder folder_;
    std::string log_file_;
    ReclaimPolicy reclaim_;
    SimulatedSlurm slurm_;
    std::size_t follower_rounds_ = 0;
};

}  // namespace

TEST_CASE("in any interleaving no live job is touched, and every dead one is finally gone") {
    const auto version = GENERATE(CgroupVersion::v1, CgroupVersion::v2);
    std::size_t actions = 0;
    std::size_t follower_rounds = 0;
    for (unsigned seed = 1; seed <= 20; ++seed) {
        INFO("seed " << seed << " on " << to_string(version));
        Simulation simulation(seed, version);
        for (int round = 0; round < 200; ++round) simulation.run_any_process();

        simulation.calm_down();
        simulation.run_sweep();
        simulation.run_follower();
        INFO(join(simulation.slurm().harms, ", "));
        REQUIRE(simulation.slurm().harms.empty());
        for (const auto& job : simulation.slurm().jobs) REQUIRE(job.dirs.empty());
        actions += simulation.slurm().actions;
        follower_rounds += simulation.follower_rounds();
    }
    CHECK(actions > 300);
    CHECK(follower_rounds > 30);
}

TEST_CASE("what a worker has to leave is finished by the follower, without a sweep") {
    Simulation simulation(1, GENERATE(CgroupVersion::v1, CgroupVersion::v2));
    SimulatedSlurm& slurm = simulation.slurm();
    slurm.restless = false;
    SimulatedJob& job = slurm.jobs.front();
    job.dirs.push_back(std::make_shared<SimulatedDir>(SimulatedDir{.unkillable = true, .processes = 1}));

    simulation.run_worker(job);
    REQUIRE(job.dirs.size() == 1);
    REQUIRE(slurm.follower_is_starting);

    simulation.calm_down();
    simulation.run_follower();
    CHECK(job.dirs.empty());
    CHECK(JobStore(slurm.state).list().empty());
}

TEST_CASE("a job that its worker finishes after another process has listed it is not begun again") {
    Simulation simulation(1, CgroupVersion::v1);
    SimulatedSlurm& slurm = simulation.slurm();
    slurm.restless = false;
    SimulatedJob& job = slurm.jobs.front();
    job.dirs.push_back(std::make_shared<SimulatedDir>());
    const auto late_node = simulation.open_node();
    Job listed = late_node->find_job(job.id);
    listed.uid = Uid{5001};

    simulation.run_worker(job);
    REQUIRE(job.dirs.empty());

    clean_jobs(*late_node, {listed}, 0ms, {}, [](const auto& late) { CHECK(late.outcome.result == Result::clean); });
    CHECK(JobStore(slurm.state).list().empty());
}

TEST_CASE("a cache that the statistics show late is freed without a sync of the whole node") {
    Simulation simulation(1, GENERATE(CgroupVersion::v1, CgroupVersion::v2), ReclaimPolicy::always);
    const auto dir = simulation.end_job_with_late_statistics();
    CHECK(dir->cache == Bytes{});
    CHECK_FALSE(dir->exists);
    CHECK(simulation.slurm().syncs == 0);
}

TEST_CASE("a directory that a requeued run would inherit does not wait for statistics once Slurm has gone on") {
    const auto version = GENERATE(CgroupVersion::v1, CgroupVersion::v2);
    const auto dir = Simulation(1, version).end_job_with_late_statistics();
    CHECK_FALSE(dir->exists);
    CHECK(dir->cache == (version == CgroupVersion::v2 ? mib(40) : Bytes{}));
}

}  // namespace cgreap
