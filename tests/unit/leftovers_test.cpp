// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/leftovers/older_things.h"
#include "common/leftovers/presence.h"
#include "common/leftovers/users_files.h"
#include "common/proc/services.h"
#include "common/proc/sysv_ipc.h"
#include "common/settings/clean_dirs.h"
#include "common/state/job_folders.h"
#include "tests/unit/testing.h"

namespace cgreap {

TEST_CASE("jobs count from the first search of their row, and not at all without one") {
    const auto periods = joined({{Time(50s), Time(60s)}, {Time(10s), Time(20s)}, {Time(15s), Time(30s)}});
    REQUIRE(periods.size() == 2);
    const auto listed = listed_parts_of(periods, std::vector{Time(5s), Time(16s), Time(18s), Time(40s)});
    CHECK_FALSE(is_in_periods(Time(12500ms), listed));
    CHECK(is_in_periods(Time(16500ms), listed));
    CHECK(is_in_periods(Time(30s), listed));
    CHECK_FALSE(is_in_periods(Time(55500ms), listed));
}

TEST_CASE("a time names a job only if no other ran, and a whole second stands for all of it") {
    const std::vector<Period> periods{
        {Time(10500ms), Time(20200ms), "7"}, {Time(20700ms), Time(40s), "8"}, {Time(30s), Time(50s), "9"}};
    CHECK(only_job_at(Time(10s), periods) == "7");
    CHECK(only_job_at(Time(10100ms), periods).empty());
    CHECK(only_job_at(Time(20s), periods).empty());
    CHECK(only_job_at(Time(20800ms), periods) == "8");
    CHECK(only_job_at(Time(35500ms), periods).empty());
}

TEST_CASE("a change is another user's only if others may write, and the owner had left") {
    CHECK(was_changed_by_other({.mode = S_IFREG | 0664U, .changed = Time(9s)}, Time(8s)));
    CHECK_FALSE(was_changed_by_other({.mode = S_IFREG | 0644U, .changed = Time(9s)}, Time(8s)));
    CHECK_FALSE(was_changed_by_other({.mode = S_IFREG | 0666U, .changed = Time(9s)}, Time(10s)));
    CHECK_FALSE(was_changed_by_other({.mode = S_IFDIR | 0777U, .changed = Time(9s)}, std::nullopt));
}

TEST_CASE("a SysV object is the user's if that user has made it and owns it") {
    const auto objects = parse_ipc_table(
        IpcKind::sem, "key semid perms uid gid cuid ctime\n0 1 666 1001 7 1001 10\n0 3 600 1001 7 0 10\n", Uid{1001});
    REQUIRE(objects.size() == 1);
    CHECK(objects.front().mode == 0666);
    CHECK(objects.front().group == Gid{7});
}

TEST_CASE("a pending job waits to run, and so may a completing one that was requeued") {
    const auto jobs = parse_users_jobs(
        "JOBID|STATE|START_TIME|END_TIME|NODELIST|RESTART_COUNT|REQ_NODES|PARTITION|\n"
        "1|PENDING|N/A|N/A||0|node[1-2]|a,b|\n2|COMPLETING|1|2|node1|1||a|\n3|COMPLETING|1|2|node1|0|node1|a|\n"
        "4|RUNNING|1|2|node2|1|node[1-2]|a|\n5|CANCELLED|1|2||0|node1|a|\n",
        "node1");
    std::vector<JobId> waiting;
    for (const auto& job : jobs) {
        if (may_wait_to_run(job, {})) waiting.push_back(job.id);
    }
    CHECK(waiting == std::vector{JobId{1}, JobId{2}});
    CHECK((jobs[0].asks_for_node && !jobs[1].asks_for_node && jobs[0].partitions == "a,b"));
    CHECK(may_wait_to_run(jobs[2], {"slurm.conf", parse_conf_lines("RequeueExit=9", "slurm.conf")}));

    const auto* const shown = "PartitionName=a AllocNodes=node1 Nodes=node[1-2] X=1\nPartitionName=b Nodes=node1 X=1\n";
    CHECK(parse_partitions_of_only(shown, "node1") == std::set<std::string, std::less<>>{"b"});
}

TEST_CASE("subordinate ids are the user's unless somebody else has them too") {
    const auto* const text = "# ids\nanna:100000:65536\r\n\n1001:300000:10\nanna:400000:10\nben:400005:10\nanna:x:1\n";
    CHECK(parse_subordinate_ids(text, Uid{1001}, "anna") == std::vector<IdRange>{{100000, 65536}, {300000, 10}});
}

TEST_CASE("only the user's own systemd and its bus are no login") {
    const auto is_manager = [](const char* command, const std::string& unit) {
        return is_user_manager({.uid = Uid{1001}, .command = command}, {{"", "/user.slice/user-1001.slice/" + unit}});
    };
    CHECK(is_manager("systemd", "user@1001.service/init.scope"));
    CHECK(is_manager("dbus-daemon", "user@1001.service/session.slice/dbus.service"));
    CHECK_FALSE(is_manager("sleep", "user@1001.service/init.scope"));
    CHECK_FALSE(is_manager("dbus-daemon", "session-3.scope"));
}

TEST_CASE("a root daemon's container is known by its cgroup") {
    const std::string id = "0123456789ab" + std::string(52, 'f');
    CHECK(container_of({{"", "/system.slice/docker-" + id + ".scope"}}) == "0123456789ab");
    CHECK(container_of({{"memory", "/docker/" + id}}) == "0123456789ab");
    CHECK(container_of({{"", "/user.slice/user-1001.slice/libpod-" + id + ".scope"}}).empty());
    CHECK(container_of({{"", "/system.slice/docker.service"}}).empty());
}

TEST_CASE("a folder that other nodes share, or that has homes in it, is not cleaned") {
    const auto mounts = parse_mountinfo(
        "1 0 0:2 / / rw - rootfs rootfs rw\n2 1 0:5 / /scratch rw - lustre a@tcp:/fs rw\n"
        "3 1 8:1 / /data rw - xfs /dev/sda1 rw\n4 1 8:1 /users /home rw - xfs /dev/sda1 rw\n");
    const auto reason = [&](const char* folder) { return reason_against_folder(folder, {"/home/anna"}, mounts); };
    CHECK(reason("/tmp").empty());
    CHECK(reason("/data/tmp").empty());
    CHECK(contains(reason("/scratch/tmp"), "lustre"));
    for (const char* folder : {"/home", "/home/anna", "/data", "/data/users"})
        CHECK(contains(reason(folder), "/home/anna"));
}

TEST_CASE("a cut answer about a user's jobs is refused") {
    CHECK_THROWS_AS(parse_users_jobs("JOBID|STATE|START_TIME|END_TIME|NODELIST|\n7|RUNNING|1|2|no", "node1"), Error);
    CHECK_THROWS_AS(parse_users_jobs("", "node1"), Error);

    const auto by_sluid = parse_users_jobs(
        "JOBID|STATE|START_TIME|END_TIME|NODELIST|SLUID|\n"
        "7|CANCELLED|1|2|node1|s31NMAS110W600|\n8|PENDING|N/A|N/A||s31NMAS110W700|\n",
        "node1", true);
    REQUIRE(by_sluid.size() == 2);
    CHECK_FALSE(by_sluid.back().is_here);
    CHECK(by_sluid.front().id == JobId{7});
    CHECK(by_sluid.front().sluid == "s31NMAS110W600");
}

TEST_CASE("a folder has a path through each bind mount above it") {
    const auto mounts = parse_mountinfo(
        "1 0 8:1 / / rw - xfs /dev/sda1 rw\n2 1 8:2 / /data rw - xfs /dev/sda2 rw\n"
        "3 1 8:2 /tmp /tmp rw - xfs /dev/sda2 rw\n4 1 8:2 /tm /other rw - xfs /dev/sda2 rw\n");
    const std::set<std::string> both{"/data/tmp/job.7", "/tmp/job.7"};
    CHECK(all_paths_to("/tmp/job.7", mounts) == both);
    CHECK(all_paths_to("/data/tmp/job.7", mounts) == both);
    CHECK(all_paths_to("/local/job.7", mounts) == std::set<std::string>{"/local/job.7"});
}

TEST_CASE("a path names the job in whose folder it lies") {
    CHECK(job_named_in("/local/job.7", "/local/job.%j") == JobId{7});
    CHECK(job_named_in("/local/7.tmp/sub/", "/local/%j.tmp") == JobId{7});
    for (const char* path : {"", "/local", "/local/job.", "/local/job.7x", "/local/job.-7", "/data/local/job.7"})
        CHECK_FALSE(job_named_in(path, "/local/job.%j"));
}

}  // namespace cgreap
