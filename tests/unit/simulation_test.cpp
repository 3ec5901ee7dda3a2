// SPDX-License-Identifier: GPL-2.0-or-later
#include "tests/unit/simulated_node.h"
#include "tests/unit/testing.h"

namespace cgreap {
namespace {

// A sweep, or an epilog's worker, which does not ask the controller.
void work_on(SimulatedNode& node, std::size_t index, bool sweep) {
    const Job job{.name = std::to_string(index), .id = static_cast<JobId>(index)};
    try {
        if (sweep) node.ask_controller();
        if (!is_over(judge(node.probe(job)))) return;
        SimulatedTree tree(node, node.jobs.at(index));
        advance(job, tree, {}, node);
    } catch (const Crash&) {  // NOLINT(bugprone-empty-catch): the next worker has to cope
    }
}

}  // namespace

TEST_CASE("in any interleaving no live job is touched, and every dead one is finally gone") {
    const ScratchFolder folder;
    const std::string lock_folder(dir_name(folder.write("lock", "")));
    std::size_t actions = 0;
    for (unsigned seed = 1; seed <= 300; ++seed) {
        INFO("seed " << seed);
        SimulatedNode node(seed);
        node.use_lock_file(Dir::open(lock_folder));
        node.another_worker = [&] { work_on(node, node.any_job(), node.chance(2)); };
        for (int round = 0; round < 400; ++round) work_on(node, node.any_job(), node.chance(2));

        node.restless = false;
        node.pass(1s);
        for (std::size_t index = 0; index < node.jobs.size(); ++index) {
            SimulatedJob& job = node.jobs.at(index);
            job.phase = SimulatedJob::Phase::not_here;
            job.stepd = job.unkillable = job.used_by_live_run = false;
            work_on(node, index, true);
            REQUIRE_FALSE(job.exists);
        }
        INFO(join(node.harms, ", "));
        REQUIRE(node.harms.empty());
        actions += node.actions;
    }
    CHECK(actions > 3000);
}

}  // namespace cgreap
