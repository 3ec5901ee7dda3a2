// SPDX-License-Identifier: GPL-2.0-or-later
#include <sys/stat.h>

#include "common/leftovers/clean_dirs.h"
#include "common/leftovers/rules.h"
#include "common/leftovers/user_ids.h"
#include "common/slurm/controller.h"
#include "tests/unit/testing.h"

namespace cgreap {

TEST_CASE("a file goes only if it was made and last written within its user's jobs") {
    const auto periods = joined({{Time(50s), Time(60s)}, {Time(10s), Time(20s)}, {Time(15s), Time(30s)}});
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
    CHECK(was_made_within({.mode = S_IFREG, .born = Time(25s), .modified = Time(24h), .changed = Time(26s)}, periods));
}

TEST_CASE("without times of birth, an unpacked tree goes whole or stays whole") {
    const std::vector<Period> periods{{Time(10s), Time(20s)}};
    const FileStatus unpacked{.mode = S_IFDIR, .accessed = Time(15s), .modified = Time(1s), .changed = Time(15s)};
    const FileStatus older{.mode = S_IFDIR, .accessed = Time(1s), .modified = Time(15s), .changed = Time(15s)};
    CHECK(was_put_in_within(unpacked, periods));
    CHECK_FALSE(was_made_within(unpacked, periods));
    CHECK(may_have_been_unpacked_within(unpacked, periods));
    CHECK_FALSE(may_have_been_unpacked_within(older, periods));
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
    REQUIRE(by_sluid.size() == 1);
    CHECK(by_sluid.front().id == JobId{7});
    CHECK(by_sluid.front().sluid == "s31NMAS110W600");
}

}  // namespace cgreap
