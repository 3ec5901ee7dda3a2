// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/cleanup/cleanup.h"
#include "common/cleanup/follower.h"
#include "common/drain/drain.h"
#include "common/leftovers/older_things.h"
#include "tests/unit/simulated_controller.h"
#include "tests/unit/simulated_files.h"
#include "tests/unit/simulated_node.h"

namespace cgreap {
namespace {

void run_until_crash(const std::function<void()>& process) {
    try {
        process();
    } catch (const Crash&) {  // NOLINT(bugprone-empty-catch): the next process has to cope
    }
}

// Starts cgreap's processes on a simulated node, each of which may crash at any call.
class Simulation {
public:
    Simulation(unsigned seed, CgroupVersion version, ReclaimPolicy reclaim = ReclaimPolicy::yes)
        : slurm_(seed, version, folder_.path()) {
        settings_.state_dir = settings_.spool_dir = folder_.path();
        settings_.reclaim = reclaim;
        settings_.node_name = "node1";
        settings_.log_file = folder_.write("log", "");
        slurm_.another_process = [this] {
            if (!is_node_state_being_changed()) run_any_process();
        };
    }

    int rounds_until_follower_dies = 20;

    Settings& settings() { return settings_; }
    SimulatedSlurm& slurm() { return slurm_; }
    std::size_t follower_rounds() const { return follower_rounds_; }
    std::string log() const { return read_file(settings_.log_file).value_or(""); }

    void run_any_process() {
        run_until_crash([&] {
            SimulatedJob& job = slurm_.any_job();
            if (job.epilog_is_due) return run_worker(job);
            if (slurm_.follower_is_starting) return run_follower();
            if (slurm_.chance(8)) return run_sweep();
            slurm_.move_on();
        });
    }

    // The mark's time is taken while Slurm waits, but the worker may get to its work long after.
    void run_worker(SimulatedJob& job) {
        job.epilog_is_due = false;
        Handover handover{Fd()};
        const EndedMark mark{.at = slurm_.now(), .restarts = job.runs, .uid = job.uid, .user = to_string(job.uid)};
        clean_ended_job(*open_node(), job.id, mark, handover);
    }

    void run_follower() {
        slurm_.follower_is_starting = false;
        int rounds = 0;
        const auto sleep = [&](const std::set<Pid>& awaited, Duration longest) {
            ++follower_rounds_;
            if (++rounds > rounds_until_follower_dies) throw Crash{};
            slurm_.pass(std::max(longest, 0ms));
            slurm_.move_on();
            return FollowerEvents{.exited = awaited};
        };
        follow(slurm_.state, {[&] { return open_node(); }, sleep, [](const std::string& message) { FAIL(message); }});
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
        slurm_.before_change();
        for (auto& job : slurm_.jobs) {
            SimulatedSlurm::end_run(job);
            job.phase = SimulatedJob::Phase::not_here;
            job.stepd = false;
            for (const auto& dir : job.dirs) dir->unkillable = false;
            slurm_.after_change(job);
        }
    }

    std::unique_ptr<Node> open_node() {
        Config config;
        config.plugin = PluginLine{};
        config.settings = settings_;
        return std::make_unique<SimulatedNode>(std::move(config), slurm_);
    }

private:
    // A second process would wait for its turn, and in one thread the first could not go on meanwhile.
    bool is_node_state_being_changed() const { return !wait_for_turn(slurm_.state, kNodeStateLock, 0ms); }

    ScratchFolder folder_;
    Settings settings_;
    SimulatedSlurm slurm_;
    std::size_t follower_rounds_ = 0;
};

// The same with Drain, Resume and CleanDirs, and with an admin who drains the node now and then.
class SimulatedSite {
public:
    SimulatedSite(unsigned seed, CgroupVersion version)
        : simulation(seed, version), slurm_(simulation.slurm()), files_(slurm_) {
        Settings& settings = simulation.settings();
        settings.drain = {DrainKind::stuck};
        settings.resume = true;
        settings.clean_dirs = files_.path();
        settings.slurm_bin_dir = controller_.bin_dir();
        slurm_.state.stamp(kNamedBySlurmdStamp);
        simulation.rounds_until_follower_dies = 4;
        slurm_.jobs.front().rarely_has_step = true;
        slurm_.tasks_stay_stuck_for_long = true;
        slurm_.has_true_wall_clock = true;
        slurm_.before_change = [this] { files_.look_for_harm(); };
        slurm_.after_change = [this](const SimulatedJob& job) {
            controller_.list_jobs_of(job.uid, slurm_.jobs);
            const bool has_step = job.phase == SimulatedJob::Phase::allocated && job.stepd;
            if (has_step && std::exchange(listed_runs_[job.id], job.runs) != job.runs) run_prolog(job);
            if (has_step && slurm_.chance(8)) files_.make_tree_in_job(job.uid);
        };
    }

    Simulation simulation;

    std::size_t removed_trees() const { return files_.removed_trees(); }

    // Slurm has no way to change a node's state only if it is as last seen. So the admin acts between two processes.
    void run_round() {
        controller_.set_away(slurm_.chance(12));
        if (slurm_.chance(10)) let_admin_act();
        if (slurm_.any_job().has_unkillable_task() && slurm_.chance(6)) let_slurm_drain();
        simulation.run_any_process();
        look_for_harm();
    }

    void calm_down_and_finish() {
        simulation.calm_down();
        controller_.set_away(false);
        simulation.run_sweep();
        // The follower watches the node for five real minutes after Slurm's drain, so it may not come to its end.
        run_until_crash([&] { simulation.run_follower(); });
        look_for_harm();
        const NodeState state = controller_.node_state();
        if (state.reason.starts_with("cgreap") || is_kill_task_failed(state.reason))
            slurm_.harms.push_back("a clean node is left with the reason " + state.reason);
    }

private:
    // The step waits for it, so no job changes meanwhile.
    void run_prolog(const SimulatedJob& job) {
        const bool was_restless = std::exchange(slurm_.restless, false);
        note_arrival(*simulation.open_node(), {job.id, job.uid, Gid{raw(job.uid)}});
        slurm_.restless = was_restless;
    }

    void let_admin_act() {
        admin_wants_drain_ = !admin_wants_drain_ && slurm_.chance(2);
        if (admin_wants_drain_) return controller_.drain("a new fan is due");
        controller_.resume();
    }

    // Slurm runs cgreap-unkillable, and then overwrites whatever reason the node has.
    void let_slurm_drain() {
        note_state_before_slurms_drain(*simulation.open_node());
        controller_.drain("Kill task failed");
    }

    void look_for_harm() {
        files_.look_for_harm();
        if (admin_wants_drain_ && controller_.node_state().is_in_service())
            slurm_.harms.emplace_back("an admin's drain was lifted");
    }

    SimulatedSlurm& slurm_;
    SimulatedController controller_;
    SimulatedFiles files_;
    std::map<JobId, std::optional<std::uint32_t>> listed_runs_;
    bool admin_wants_drain_ = false;
};

}  // namespace

TEST_CASE("in any interleaving no live job is touched, and every dead one is finally gone") {
    const auto version = GENERATE(CgroupVersion::v1, CgroupVersion::v2);
    std::size_t actions = 0;
    std::size_t actions_beside_running_job = 0;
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
        actions_beside_running_job += simulation.slurm().actions_beside_running_job;
        follower_rounds += simulation.follower_rounds();
    }
    CHECK(actions > 300);
    CHECK(actions_beside_running_job > 100);
    CHECK(follower_rounds > 30);
}

TEST_CASE("in any interleaving a tree goes whole and after its user's last job, and an admin's drain stays") {
    std::set<std::string> unseen{"action=drain", "action=resume", "action=restore_reason"};
    bool awaits_removal = can_act_as_users();
    // Real files have real times, so a seed need not take the same course twice. Seeds are added until all is seen.
    for (unsigned seed = 1; seed <= 4 || awaits_removal || !unseen.empty(); ++seed) {
        INFO("seed " << seed << ", and not yet logged: " << unseen.size() << " of the actions");
        REQUIRE(seed <= 30);
        SimulatedSite site(seed, seed % 2 == 0 ? CgroupVersion::v1 : CgroupVersion::v2);
        for (int round = 0; round < 100; ++round) site.run_round();

        site.calm_down_and_finish();
        INFO(join(site.simulation.slurm().harms, ", "));
        REQUIRE(site.simulation.slurm().harms.empty());
        for (const auto& job : site.simulation.slurm().jobs) REQUIRE(job.dirs.empty());
        if (site.removed_trees() > 0) awaits_removal = false;
        std::erase_if(unseen, [&](const std::string& action) { return contains(site.simulation.log(), action); });
    }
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
    CHECK(list_job_files(slurm.state).empty());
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

    clean_jobs(*late_node, {listed}, 0ms, {},
               [](const auto& late) { CHECK(late.progress.outcome.result == Result::clean); });
    CHECK(list_job_files(slurm.state).empty());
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
