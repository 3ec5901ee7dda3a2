// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/drain/drain_plan.h"
#include "tests/unit/testing.h"

namespace cgreap {
namespace {

NodeTrouble stuck_on_nfs() {
    Outcome outcome{.job = "7"};
    outcome.stuck_tasks.push_back({.cause = StuckCause::nfs, .mount = "/my home"});
    NodeTrouble trouble;
    trouble.add_stuck_job(outcome);
    return trouble;
}

DrainAction planned_action(std::string_view shown, const NodeTrouble& trouble, std::size_t resumes = 0) {
    Settings settings;
    apply_setting(settings, "Drain=Stuck,device_holder", "test");
    apply_setting(settings, "Resume=yes", "test");
    return plan_drain({parse_node_state(shown), trouble, resumes}, settings);
}

TEST_CASE("a node in service is drained, whatever old reason it shows") {
    for (const auto* shown :
         {"mixed|none\nmixed|none\n", "idle|cgreap: stuck job", "idle|Kill task failed", "idle|new disk"}) {
        CHECK(planned_action(shown, stuck_on_nfs()) == DrainAction::drain);
        CHECK(planned_action(shown, {}) == DrainAction::none);
    }
    CHECK(planned_action("idle|none", {.kinds = {DrainKind::escape}}) == DrainAction::none);
    CHECK_THROWS_AS(parse_node_state(""), Error);
}

TEST_CASE("cgreap's own drain is lifted when its cause is gone") {
    CHECK(planned_action("draining|cgreap: stuck job\n", {}) == DrainAction::resume);
    CHECK(planned_action("drained|cgreap: stuck job : reboot issued : reboot complete", {}) == DrainAction::resume);
    CHECK(planned_action("drained|cgreap: stuck job\n", stuck_on_nfs()) == DrainAction::wait);
    CHECK(planned_action("drained|cgreap: stuck job", {.obstacle = "job 7 has left processes"}) == DrainAction::wait);
    CHECK(planned_action("draining@|cgreap: stuck job\n", {}) == DrainAction::wait);
    CHECK(planned_action("drained|cgreap: stuck job", {.kinds = {DrainKind::device_holder}}) == DrainAction::drain);
}

TEST_CASE("Slurm's own drain is lifted from a clean node, three times a day") {
    CHECK(planned_action("reboot^|Kill task failed : reboot issued", {}) == DrainAction::wait);
    for (const auto* shown : {"drained|Kill task failed", "draining|Kill task failed (JobId=7 StepId=batch)"}) {
        CHECK(planned_action(shown, {}, 2) == DrainAction::resume_slurms);
        CHECK(planned_action(shown, {}, 3) == DrainAction::stay_drained);
        CHECK(planned_action(shown, {.obstacle = "process 5 cannot finish its exit"}) == DrainAction::wait);
        CHECK(plan_drain({parse_node_state(shown)}, {}) == DrainAction::none);
    }
}

TEST_CASE("what the controller appends to a reason does not make it another") {
    for (const std::string notes : {" : Not responding", " : reboot issued : Not responding : reboot complete",
                                    " : reboot timed out", " : ResumeTimeout reached"}) {
        CHECK(planned_action("drained|Kill task failed" + notes, {}) == DrainAction::resume_slurms);
        CHECK(planned_action("drained|cgreap: stuck job" + notes, {}) == DrainAction::resume);
        CHECK(planned_action("drained|Kill task failed : bad DIMM" + notes, {}) == DrainAction::none);
    }
}

TEST_CASE("any other reason is never lifted or replaced") {
    for (const std::string& reason : std::vector<std::string>{
             "new disk", "none", "cgreap: stuck job?", "Kill task failed, ticket 12", "Kill task failed|keep",
             "Kill task failed\nkeep", "Kill task failed (JobId=7 StepId=0) (keep)", "Kill task failed (keep)",
             reason_to_stay_drained({parse_node_state("drained|Kill task failed")})}) {
        CHECK(planned_action("drained|" + reason, {}) == DrainAction::none);
        CHECK(planned_action("drained|" + reason, stuck_on_nfs()) == DrainAction::none);
    }
    CHECK(planned_action("down*|Not responding", stuck_on_nfs()) == DrainAction::none);
}

TEST_CASE("a reason that Slurm's drain has overwritten is put back") {
    Settings settings;
    settings.resume = true;
    std::optional<EarlierDrain> noted;
    const auto action_after = [&](std::optional<std::string_view> shown) {
        noted = drain_to_note(shown ? std::optional(parse_node_state(*shown)) : std::nullopt, noted, Time(1s));
        return plan_drain({.node = parse_node_state("drained|Kill task failed"), .earlier_drain = noted}, settings);
    };
    CHECK(action_after("draining|bad DIMM") == DrainAction::restore);
    // Slurm gives up on more steps, and the controller does not answer for one of them.
    CHECK(action_after("draining|Kill task failed") == DrainAction::restore);
    CHECK(action_after(std::nullopt) == DrainAction::restore);
    CHECK(noted.value_or(EarlierDrain{}).reason == "bad DIMM");

    CHECK(action_after("mixed|bad DIMM") == DrainAction::resume_slurms);
    CHECK(action_after("draining|Kill task failed") == DrainAction::resume_slurms);
    CHECK(action_after("draining|cgreap: stuck job") == DrainAction::resume_slurms);
    CHECK(action_after(std::nullopt) == DrainAction::stay_drained);
}

TEST_CASE("the comment names the stuck job, unless it is an admin's") {
    const std::string own = R"(cgreap: job=7 cause=nfs mount=/my\x20home)";
    CHECK(plan_comment("", stuck_on_nfs()) == own);
    CHECK(plan_comment(own, stuck_on_nfs()) == std::nullopt);
    CHECK(plan_comment(own, {}) == "");
    CHECK(plan_comment(own + " ticket=12", {}) == std::nullopt);
    CHECK(plan_comment("rack 4", stuck_on_nfs()) == std::nullopt);
}

TEST_CASE("slurmd's log is searched by job") {
    const std::string rest = " STEPD TERMINATED ON n1 AT 03:00:00 DUE TO JOB NOT ENDING WITH SIGNALS ***";
    for (const std::string step : {"JOB 7", "STEP 7.0", "STEP 7.0+1", "EXTERN STEP FOR 7"})
        CHECK(job_that_slurm_gave_up_on(fmt::format("[t] [7.0] error: *** {}{}", step, rest)) == JobId{7});
    CHECK(is_line_about("[t] error: cgreap: job=7 result=stuck", "7"));
    CHECK(is_line_about("[t] cgreap: job=7 array=5_2 result=removed", "5_2"));
    CHECK_FALSE(is_line_about("[t] cgreap: job=77 result=removed", "7"));
    CHECK_FALSE(is_line_about("[t] error: execve(): cgreap: job=7 result=removed", "7"));
}

}  // namespace
}  // namespace cgreap
