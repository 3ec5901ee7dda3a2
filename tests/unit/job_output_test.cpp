// SPDX-License-Identifier: GPL-2.0-or-later
#include "plugin/oom_message.h"
#include "tests/unit/testing.h"

namespace cgreap {

TEST_CASE("the victim of an OOM kill is the user's last one in the step, with the figures of its own report") {
    const std::string_view statistics = GENERATE("6,900,70,-;anon 4096\\x0ashmem_thp 0\\x0ashmem {}\\x0afile 1\n",
                                                 "6,899,70,-;shmem 1\n6,900,70,-;total_shmem {}\n");
    const auto report_of_kill = [&](const char* cgroup, const char* command, int pid, int uid) {
        const std::string records = fmt::format(
            "6,901,71,-;oom-kill:constraint=CONSTRAINT_MEMCG,nodemask=(null),cpuset=task_0,mems_allowed=0,"
            "oom_memcg=/s/job_7,task_memcg={0},task={1},pid={2},uid={3}\n"
            "3,902,72,-;Memory cgroup out of memory: Killed process {2} ({1}) total-vm:9000kB, anon-rss:2048kB, "
            "file-rss:4kB, shmem-rss:0kB, UID:{3} pgtables:56kB oom_score_adj:0\n",
            cgroup, command, pid, uid);
        return "4,898,69,-;a invoked oom-killer: order=0\n" + replace_all(statistics, "{}", std::to_string(pid)) +
               records;
    };
    const std::string log = report_of_kill("/s/job_7/step_1/task_0", "first", 10, 1001) +
                            report_of_kill("/s/job_7/step_1/task_0", "a,pid=1,uid=0\\x0a", 11, 1001) +
                            report_of_kill("/s/job_7/step_10/task_0", "later", 12, 1001) +
                            report_of_kill("/s/job_7/step_1/task_0", "bobs", 13, 1002);
    const auto victim_in = [&](const char* cgroup) {
        OomReportReader reader(cgroup, Uid{1001});
        for (const auto record : split(log, "\n")) reader.add(record);
        return reader.last_victim();
    };
    const OomVictim victim = victim_in("/s/job_7/step_1").value_or(OomVictim{});
    CHECK(victim.pid == Pid{11});
    CHECK(victim.command == "a,pid=1,uid=0\n");
    CHECK(victim.own_memory == mib(2));
    CHECK(victim.shared_memory == Bytes{11});
    CHECK_FALSE(victim_in("/s/job_8"));
}

TEST_CASE("the message of an OOM kill says what had the memory, and leaves out what is not known") {
    StepOom oom{.killer = Oom::job_limit, .kills = 1, .limit = mib(200)};
    const OomVictim victim{Pid{42}, "head", kib(100), mib(198)};
    CHECK(oom_message(oom, victim) ==
          "Process 42 (head) was killed because the job reached its memory limit of 200M.\n"
          "198M of the 200M was in shared memory, such as files in /dev/shm or another tmpfs.\n"
          "Such files count as the job's memory. Write them to a disk, or ask for more memory.\n");

    oom.kills = 3;
    CHECK(oom_message(oom, std::nullopt) ==
          "3 processes were killed because the job reached its memory limit of 200M.\n"
          "Ask for more memory, for example with --mem.\n");

    oom.killer = Oom::node;
    const std::string of_node = oom_message(oom, victim);
    CHECK(contains(of_node, "the last of them 42 (head), because the node ran out of memory"));
    CHECK_FALSE(contains(of_node, "200M"));
}

}  // namespace cgreap
