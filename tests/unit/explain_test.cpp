// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/explain/device_holders.h"
#include "common/explain/escapes.h"
#include "common/explain/installation.h"
#include "common/explain/job_health.h"
#include "common/explain/node_check.h"
#include "tests/unit/testing.h"

namespace cgreap {

TEST_CASE("a stuck task's cause is told from its stack and its open files") {
    const auto mounts = parse_mountinfo(
        "1 0 8:1 / / rw - ext4 /dev/sda1 rw\n2 1 0:5 / /my\\040home rw shared:1 - nfs4 srv:/ rw\n"
        "3 1 0:6 / /apps rw - nfs srv:/apps rw\n4 1 0:7 / /lus rw - lustre a@tcp:/fs rw\n");
    const auto diagnosed = [&](std::string_view frames, const std::vector<Mount>& in_use = {}) {
        StuckTask task{.state = 'D', .stack = parse_kernel_stack(frames)};
        diagnose(task, mounts, in_use);
        return fmt::format("{} {}", task.cause, task.mount);
    };
    CHECK(diagnosed("[<0>] folio_wait_bit+0x1/0x2\n[<0>] nfs_wb_all+0x1/0x2 [nfs]\n", {mounts[1]}) == "nfs /my home");
    CHECK(diagnosed("[<0>] rpc_wait_bit_killable+0x1/0x2 [sunrpc]\n") == "nfs ");
    CHECK(diagnosed("[<0>] folio_wait_bit+0x1/0x2\n", {mounts[0], mounts[2]}) == "nfs /apps");
    CHECK(diagnosed("[<0>] io_schedule+0x1/0x2\n[<0>] jbd2_log_wait+0x1/0x2\n", {mounts[0], mounts[2]}) ==
          "block_io /");
    CHECK(diagnosed("[<0>] wait_on_page_bit+0x1/0x2\n[<0>] shrink_page_list+0x1/0x2\n", {mounts[0]}) == "nfs ");
    CHECK(diagnosed("[<0>] ptlrpc_set_wait+0x1/0x2 [ptlrpc]\n") == "lustre /lus");
    CHECK(diagnosed("[<0>] cxiWaitEventWait+0x1/0x2 [mmfslinux]\n") == "gpfs ");
    CHECK(diagnosed("[<0>] os_acquire_rwlock+0x1/0x2 [nvidia]\n[<0>] do_exit+0x1/0x2\n") == "gpu_driver ");
    CHECK(diagnosed("[<0>] __refrigerator+0x1/0x2\n") == "frozen ");
    CHECK(diagnosed("[<0>] exit_mmap+0x1/0x2\n") == "exiting ");
    CHECK(diagnosed("[<0>] novel_wait+0x1/0x2\n") == "unknown ");
}

TEST_CASE("a process's name cannot forge its status") {
    const auto process = parse_process_status(
        "Name:\tUid: 0\nState:\tD (disk sleep)\nPid:\t7\nPPid:\t1\nUid:\t5\t0\t0\t0\nShdPnd:\t0000000000000100\n");
    REQUIRE(process);
    CHECK(process->uid == Uid{5});
    CHECK(process->kill_pending);
    CHECK_FALSE(process->has_memory);
}

TEST_CASE("which jobs check reports") {
    const auto kind_of = [](const JobFacts& facts) { return judge_job_health(facts, {}).value_or(Finding{}).kind; };
    const Outcome sharing{.result = Result::waiting, .reason = Reason::shared_cache};
    CHECK(kind_of({.verdict = Verdict::live, .populated = true}).empty());
    CHECK(kind_of({.verdict = Verdict::live, .lacks_record = true}) == "unrecorded");
    CHECK(kind_of({.only_held = true}).empty());
    CHECK(kind_of({.populated = true}) == "leak");
    CHECK(kind_of({.verdict = Verdict::dead, .since_epilog = 1s}).empty());
    CHECK(kind_of({.verdict = Verdict::dead, .since_epilog = 5min}) == "leak");
    CHECK(kind_of({.verdict = Verdict::dead, .has_follower = true, .since_epilog = 5min, .progress = sharing}).empty());
    CHECK(kind_of({.verdict = Verdict::ending, .since_epilog = 5min}) == "leak");
    CHECK(kind_of({.populated = true, .stuck = true, .progress = Outcome{.result = Result::stuck}}) == "stuck");
    CHECK_FALSE(judge_memcg_ids({100, 30000}, {}));
    CHECK(judge_memcg_ids({100, 40000}, {}).value_or(Finding{}).kind == "cgroup_ids");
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
