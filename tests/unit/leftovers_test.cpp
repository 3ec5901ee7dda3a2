// SPDX-License-Identifier: GPL-2.0-or-later
#include <sys/stat.h>

#include "common/leftovers/removal.h"
#include "common/leftovers/rules.h"
#include "common/slurm/controller.h"
#include "tests/unit/testing.h"

namespace cgreap {

TEST_CASE("a file goes only if it was made and last written within its user's jobs") {
    const auto periods =
        with_period(with_period({{Time(10s), Time(20s)}}, {Time(15s), Time(30s)}), {Time(50s), Time(60s)});
    REQUIRE(periods.size() == 2);
    const auto goes = [&](std::optional<Time> born, Duration oldest, Duration modified) {
        const FileStatus file{.mode = S_IFREG,
                              .born = born,
                              .accessed = Time(oldest),
                              .modified = Time(modified),
                              .changed = Time(modified)};
        return was_made_within(file, periods);
    };
    CHECK(goes(Time(25s), 1s, 55s));
    CHECK_FALSE(goes(Time(5s), 25s, 25s));
    CHECK_FALSE(goes(Time(40s), 55s, 55s));
    CHECK_FALSE(goes(Time(25s), 25s, 61s));
    CHECK(goes(std::nullopt, 25s, 25s));
    CHECK_FALSE(goes(std::nullopt, 5s, 25s));
}

TEST_CASE("a SysV object that was there before the run stays, whatever its time") {
    const auto objects = parse_ipc_table(
        IpcKind::sem, "key semid uid cuid ctime\n0 1 1001 1001 10\n0 2 1001 1001 10\n0 3 1001 0 10\n", Uid{1001});
    REQUIRE(objects.size() == 2);
    const std::vector<Period> periods{{Time(10500ms), Time(20s), "sem:1"}};
    CHECK_FALSE(was_made_within(objects[0], periods));
    CHECK(was_made_within(objects[1], periods));
}

TEST_CASE("a POSIX queue of the run's first second goes, unless it was there before") {
    const std::vector<Period> periods{{Time(10500ms), Time(20s), "mq:1"}};
    CHECK_FALSE(was_queue_made_within({.id = {0, 1}, .changed = Time(10s)}, periods));
    CHECK(was_queue_made_within({.id = {0, 2}, .changed = Time(10s)}, periods));
    CHECK_FALSE(was_queue_made_within({.id = {0, 2}, .changed = Time(9s)}, periods));
}

TEST_CASE("pages prove a file only if all are the job's") {
    const std::set<CgroupId> job{CgroupId{7}};
    CHECK(is_charged_only_to(job, {{CgroupId{7}, kib(4)}}));
    CHECK_FALSE(is_charged_only_to(job, {{CgroupId{7}, mib(4)}, {CgroupId{8}, kib(4)}}));
    CHECK_FALSE(is_charged_only_to(job, {}));
}

TEST_CASE("who is spared") {
    CHECK(is_spared(Uid{65534}, "nobody", ""));
    CHECK(is_spared(Uid{1001}, "alice", "bob, Alice"));
    CHECK_FALSE(is_spared(Uid{1001}, "alice", "bob,1002"));
    CHECK(is_spared(Uid{1001}, "1001", "bob"));
    CHECK(is_spared(Uid{1001}, "nobody", "bob"));
}

TEST_CASE("a folder that other nodes share is not cleaned") {
    const auto mounts =
        parse_mountinfo("1 0 8:1 / / rw - ext4 /dev/sda1 rw\n2 1 0:5 / /scratch rw - lustre a@tcp:/fs rw\n");
    CHECK(reason_against_folder("/tmp", mounts).empty());
    CHECK(contains(reason_against_folder("/scratch/tmp", mounts), "lustre"));
}

TEST_CASE("a cut answer about a user's jobs is refused") {
    CHECK_THROWS_AS(parse_users_jobs("JOBID|STATE|START_TIME|END_TIME|NODELIST|\n7|RUNNING|1|2|no", "node1"), Error);
    CHECK_THROWS_AS(parse_users_jobs("", "node1"), Error);

    const auto by_sluid = parse_users_jobs(
        "JOBID|STATE|START_TIME|END_TIME|NODELIST|SLUID|\n"
        "7|CANCELLED|1|2|node1|s31NMAS110W600|\n8|PENDING|N/A|N/A||s31NMAS110W700|\n",
        "node1", true);
    REQUIRE(by_sluid.size() == 1);
    CHECK(by_sluid.front().id == JobId{7});
    CHECK(by_sluid.front().sluid == "s31NMAS110W600");
}

}  // namespace cgreap
