// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/checks/faults.h"
#include "common/checks/installation.h"
#include "epilog/node_check.h"
#include "tests/unit/testing.h"

namespace cgreap {

TEST_CASE("a process's name cannot forge its status") {
    const auto process = parse_process_status(
        "Name:\tUid: 0\nState:\tD (disk sleep)\nPid:\t7\nPPid:\t1\nUid:\t5\t0\t0\t0\nShdPnd:\t0000000000000100\n");
    REQUIRE(process);
    CHECK(process->uid == Uid{5});
    CHECK(process->kill_pending);
    CHECK_FALSE(process->has_memory);
}

TEST_CASE("which jobs check reports") {
    const auto kind_of = [](const JobFacts& facts) {
        const auto finding = judge_job_health(facts, {});
        return finding ? to_string(finding->kind) : "";
    };
    const Outcome sharing{.result = Result::waiting, .reason = Reason::shared_cache};
    CHECK(kind_of({.verdict = Verdict::live, .populated = true}).empty());
    CHECK(kind_of({.verdict = Verdict::live, .lacks_record = true}) == "unrecorded");
    CHECK(kind_of({.only_held = true}).empty());
    CHECK(kind_of({.populated = true}) == "leak");
    CHECK(kind_of({.verdict = Verdict::dead, .since_epilog = 1s}).empty());
    CHECK(kind_of({.verdict = Verdict::dead, .since_epilog = 5min}) == "leak");
    CHECK(kind_of({.verdict = Verdict::dead, .has_follower = true, .since_epilog = 5min, .outcome = sharing}).empty());
    CHECK(kind_of({.verdict = Verdict::ending, .since_epilog = 5min}) == "leak");
    CHECK(kind_of({.populated = true, .stuck = true, .outcome = Outcome{.result = Result::stuck}}) == "stuck");
    CHECK_FALSE(judge_memcg_ids({100, 30000}, {}));
    CHECK(judge_memcg_ids({100, 40000}, {}).value_or(Finding{}).kind == FindingKind::cgroup_ids);
}

TEST_CASE("an escape is a place outside the job in a hierarchy that confines it") {
    const Job job{.name = "7", .id = JobId{7}};
    const auto memberships = parse_memberships(
        "4:devices:/\n3:memory:/slurm/uid_5/job_7.cgreap-old-1/step_0\n2:cpu,cpuacct:/slurm/uid_5/job_70\n1:pids:/\n");
    const auto outside = places_outside(job, std::vector<std::string>{"memory", "devices", "cpuacct,cpu"}, memberships);
    REQUIRE(outside.size() == 2);
    CHECK(outside[0].controllers == "devices");
    CHECK(outside[1].path == "/slurm/uid_5/job_70");
}

TEST_CASE("doctor reads releases") {
    CHECK(parse_slurm_release("slurm-wlm 24.11.5\n") == "24.11");
    CHECK(parse_slurm_release("no such option").empty());
    CHECK_FALSE(parse_plugin_build("some other library"));
}

TEST_CASE("only what the system did, or a device that is somebody else's, is critical") {
    CHECK(severity_of_escape(parse_memberships("0::/user.slice/user-5.slice/run.scope")) == Severity::warning);
    CHECK(severity_of_escape(parse_memberships("0::/system.slice/slurmd.service")) == Severity::critical);

    CHECK(judge_device_holder({.user_has_job = true, .user_has_device = true}) == Severity::ok);
    CHECK(judge_device_holder({.is_system_account = true, .another_user_has_device = true}) == Severity::warning);
    CHECK(judge_device_holder({.user_has_job = true}) == Severity::warning);
    CHECK(judge_device_holder({.user_has_job = true, .another_user_has_device = true}) == Severity::critical);
    CHECK(judge_device_holder({.has_listed_name = true, .user_has_job = true, .another_user_has_device = true}) ==
          Severity::warning);
    CHECK(judge_device_holder({.has_listed_name = true}) == Severity::critical);
}

}  // namespace cgreap
