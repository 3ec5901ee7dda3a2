// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/job/log_lines.h"
#include "common/report/log_tally.h"
#include "common/slurm/log.h"
#include "tests/unit/testing.h"

namespace cgreap {
namespace {

// 2027-01-15T08:00:00Z.
constexpr Time kReportTime{1'800'000'000s};

using LogLines = std::vector<std::string>;

std::string logged(Duration ago, std::string_view message, std::string_view node = "n1") {
    return fmt::format("{}: {}cgreap: {}", node, log_time_prefix(kReportTime - ago, "rfc5424"), message);
}

std::string job_message(int job, std::string_view result, std::string_view fields = "") {
    return fmt::format("job={} user=alice result={} took=1s {}", job, result, fields);
}

LogSummary summary_of(const LogLines& lines, std::optional<Time> since = std::nullopt, std::size_t slots = 1024) {
    LogTally tally(since, kReportTime, slots);
    LogPrefixReader prefixes({"host1", "n1"}, kReportTime);
    for (const auto& line : lines) tally.add(prefixes.read(line));
    return std::move(tally).finish();
}

Figures total_of(const LogLines& lines) { return summary_of(lines).all.total; }

std::optional<Time> log_time_in(std::string_view text) { return LogTimeReader(kReportTime).take(text); }

}  // namespace

TEST_CASE("the time of every LogTimeFormat is read back") {
    const auto* format = GENERATE("", "iso8601", "iso8601_ms", "rfc5424", "rfc5424_ms", "rfc3339", "short", "clock");
    const Time time = kReportTime - GENERATE(0h, 24h * 10, 24h * 200);
    CHECK(log_time_in(log_time_prefix(time + 999ms, format).substr(1)) == time);
}

TEST_CASE("a logged time may have a zone, and must be a time") {
    for (const char* text : {"2027-01-15T08:00:00Z", "2027-01-15T13:30:00.123456+05:30", "2027-01-15T00:00:00-0800"})
        CHECK(log_time_in(text) == kReportTime);
    CHECK(log_time_in("Jan  5 08:00:00") == log_time_in("2027-01-05T08:00:00"));
    for (const char* text : {"", "2027-13-15T08:00:00", "2027-01-15T24:00:00", "Foo 15 08:00:00", "Jan 15 08:00"})
        CHECK_FALSE(log_time_in(text));
}

TEST_CASE("--since takes a length of time or a date") {
    CHECK(parse_since("30d", kReportTime) == kReportTime - 720h);
    CHECK(parse_since("720h", kReportTime) == kReportTime - 720h);
    CHECK(parse_since("4000000000w", kReportTime) == Time{});
    CHECK(parse_since("2027-01-05", kReportTime) == log_time_in("2027-01-05T00:00:00"));
    for (const char* text : {"", "7", "d", "-1d", "1.5d", "7days", "2027-01-05T08:00:00 x"})
        CHECK_FALSE(parse_since(text, kReportTime));
    for (const char* day : {"2024-02-29", "2000-02-29", "2026-12-31"}) CHECK(parse_since(day, kReportTime));
    for (const char* day : {"2026-02-29", "2100-02-29", "2024-02-30", "2026-04-31"})
        CHECK_FALSE(parse_since(day, kReportTime));
}

TEST_CASE("a line's node comes from clush, from syslog or from the reader") {
    const auto nodes_in = [](LogLines lines) {
        lines.back() += job_message(7, "removed");
        std::string names;
        for (const auto& [name, figures] : summary_of(lines).all.nodes) names += name;
        return names;
    };
    CHECK(nodes_in({"[2027-01-15T07:00:00.000] cgreap: "}) == "n1");
    CHECK(nodes_in({"n2: [Jan 15 07:00:00] error: cgreap: "}) == "n2");
    CHECK(nodes_in({"Jan 15 07:00:00 n3.example.org cgreap[5]: "}) == "n3");
    CHECK(nodes_in({"Jan 15 07:00:00 10.0.0.1 cgreap: "}) == "10.0.0.1");
    CHECK(nodes_in({"2027-01-15T07:00:00+0000 host1 cgreap[5]: "}) == "n1");
    CHECK(nodes_in({"n4: Jan 15 07:00:00 host4 cgreap[5]: "}) == "n4");
    CHECK(nodes_in({"---------------", "n5", "---------------", "[Jan 15 07:00:00] cgreap: "}) == "n5");
    CHECK(nodes_in({"text", "---------------", "n5", "---------------", "[Jan 15 07:00:00] cgreap: "}) == "n1");
}

TEST_CASE("text within another line does not pass for cgreap's") {
    const std::string prefix =
        GENERATE("[2027-01-15T07:00:00] [7.0] error: cgreap: ", "[2027-01-15T07:00:00] error: no file x] cgreap: ",
                 "[2027-01-15T07:00:00] task x\r[2027-01-15T07:00:00] cgreap: ",
                 "[2027-01-15T07:00:00] debug: cgreap: ", "Jan 15 07:00:00 n1 slurmd[5]: cgreap: ",
                 "Jan 15 07:00:00 n1 sudo: n1 cgreap[5]: ", "Jan 15 07:00:00 n1 cgreap[5]x: ",
                 "    Jan 15 07:00:00 n1 cgreap[5]: ", "[2027-01-15T07:00:00] error: cgreap: cannot remove ");
    CHECK(total_of({prefix + job_message(7, "removed", "killed=5")}) == Figures{});
}

TEST_CASE("the line of each result is read as this release writes it") {
    Outcome outcome{.job = "7", .user = "alice"};
    outcome.result = GENERATE(Result::removed, Result::clean, Result::stuck, Result::waiting, Result::requeued,
                              Result::kept, Result::failed);
    outcome.reclaimed = GENERATE(Bytes{}, Bytes{1023}, kib(12), mib(1536), mib(3 << 20));
    outcome.leftovers = {.removed_files = 3, .removed_ipc = 4, .killed_strays = 5};
    outcome.error = "cannot open \"a b\"";
    const auto message = parse_log_message(result_line(outcome));
    REQUIRE(message);
    CHECK(message->work == Figures{.reclaimed = outcome.reclaimed,
                                   .killed_processes = 5,
                                   .removed_files = 3,
                                   .removed_ipc = 4,
                                   .failed_cleanups = outcome.result == Result::failed ? 1U : 0U});
}

TEST_CASE("a quoted value does not pass for fields") {
    const auto message = job_message(7, "failed", "killed=1 error=\"x removed_files=9 oom=node\"");
    CHECK(total_of({logged(1h, message)}) == Figures{.jobs = 1, .killed_processes = 1, .failed_cleanups = 1});
}

TEST_CASE("a job counts once, in whatever order its lines come") {
    LogLines lines{logged(4h, "job=7 array=7_1 user=alice ended=keeping_cache kept=300M for=stream oom_killer=node"),
                   logged(3h, job_message(7, "stuck", "killed=2 oom=node")),
                   logged(3h, "job=7 stuck_task=5 command=dd state=D cause=nfs mount=/home wchan=a stack=a<b"),
                   logged(2h, job_message(7, "removed", "killed=3 killed_strays=1 reclaimed=1.5G oom=node")),
                   "Jan 15 07:00:00 host1 cgreap[5]: " +
                       job_message(7, "removed", "killed=3 killed_strays=1 reclaimed=1.5G oom=node")};
    std::ranges::sort(lines);
    do {
        const LogSummary summary = summary_of(lines);
        CHECK(summary.all.total == Figures{.jobs = 1,
                                           .reclaimed = mib(1536),
                                           .killed_processes = 4,
                                           .oom_kills = 1,
                                           .node_oom_kills = 1,
                                           .stuck_jobs = 1});
        CHECK(summary.stuck.at({"nfs", "/home"}).users.at("alice").stuck_jobs == 1);
    } while (std::next_permutation(lines.begin(), lines.end()));
}

TEST_CASE("a removed tree counts in its job's total only") {
    CHECK(total_of({logged(1h, "job=7 user=alice removed=/tmp/x owner=1001 size=12M entries=3"),
                    logged(1h, "job=7 user=alice removed=/tmp/y owner=1001 size=0 entries=1 more=4"),
                    logged(1h, job_message(7, "removed", "removed_files=9"))}) ==
          Figures{.jobs = 1, .removed_files = 9});
}

TEST_CASE("a job without a last line counts with its work so far") {
    CHECK(total_of({logged(1h, "job=7 user=alice ended=keeping_cache kept=300M for=stream oom_killer=job_limit")}) ==
          Figures{.jobs = 1, .oom_kills = 1});
    CHECK(total_of(
              {logged(1h, job_message(7, "failed", "killed=3")), logged(2h, job_message(7, "waiting", "killed=2"))}) ==
          Figures{.jobs = 1, .killed_processes = 3, .failed_cleanups = 1});
}

TEST_CASE("a job's runs and nodes add their work, but not the job again") {
    const auto message = job_message(7, "removed", "killed=1");
    const auto summary = summary_of(
        {logged(3h, job_message(7, "requeued", "killed=2")), logged(1h, message), logged(1h, message, "n2")});
    CHECK(summary.all.users.at("alice") == Figures{.jobs = 1, .killed_processes = 4});
    CHECK(summary.all.nodes.at("n1") == Figures{.jobs = 1, .killed_processes = 3});
    CHECK(summary.all.nodes.at("n2") == Figures{.jobs = 1, .killed_processes = 1});
}

TEST_CASE("a late removal counts each time, but not for its copy in syslog") {
    const std::string files = "user=alice removed_files=3 removed_ipc=1";
    CHECK(total_of({logged(2h, files), logged(2h - 1s, files), logged(1h, files),
                    logged(1h, "user=alice killed_stray=5:sleep as=user")}) ==
          Figures{.killed_processes = 1, .removed_files = 6, .removed_ipc = 2});
}

TEST_CASE("dry runs and details are read, and are no work") {
    const auto* message = GENERATE(
        "job=7 user=alice result=dry_run killed=2 reclaimed=1G took=0s would_remove_files=3 would_kill_strays=1",
        "job=7 user=alice result=dry_run killed=2 reclaimed=1G took=0s removed_files=3 killed_strays=1",
        "job=7 user=alice result=failed killed=2 took=0s would_remove_files=3 would_remove_ipc=1 would_kill_strays=1",
        "user=alice would_remove_files=3", "job=7 would_remove=/tmp/x", "job=7 would_kill=5:sleep",
        "job=7 killed_stray=5:sleep as=job", "job=7 user=alice removed=/tmp/x owner=1001 size=12M entries=3",
        "user=alice removed=/tmp/x owner=1001 size=12M entries=3 more=250", "job=7 leftovers=5:a,6:b,...",
        "job=7 cache=not_freed_in_time left=1G reason=busy", "job=7 step=0 hold=no because=\"a b\"",
        "node=n1 state=idle obstacle=\"\"", "health: 1 stuck; see cgreap why");
    const LogSummary summary = summary_of({logged(1h, message)});
    CHECK(summary.all.total == Figures{});
    CHECK(summary.unreadable_lines == 0);
}

TEST_CASE("a dry run that failed has done no work") {
    const std::string would_go = logged(1h, "job=7 would_remove=/tmp/x");
    const std::string result = logged(1h, job_message(7, "failed", "removed_files=1"));
    CHECK(total_of({would_go, result}) == Figures{.jobs = 1, .failed_cleanups = 1});
    CHECK(total_of({result, would_go}) == Figures{.jobs = 1, .failed_cleanups = 1});
}

TEST_CASE("a damaged line is counted as unreadable, and as nothing else") {
    const std::string line = GENERATE(
        logged(1h, "job=7 user=alice result=removed killed=1 reclaimed=10"), logged(1h, "job=7 user=alice resu"),
        logged(1h, job_message(7, "removed", "killed=-1")), logged(1h, job_message(7, "removed", "reclaimed=1.25G")),
        logged(1h, job_message(7, "failed", "error=\"cut")), logged(1h, job_message(7, "novel")), logged(1h, "job="),
        logged(1h, job_message(7, "removed", "job=8")), "[31/01/27] cgreap: " + job_message(7, "removed"));
    const LogSummary summary = summary_of({line});
    CHECK(summary.all.total == Figures{});
    CHECK(summary.unreadable_lines == 1);
}

TEST_CASE("a drain lasts until its resume, and counts for the part that is in the period") {
    const LogLines lines{logged(1h, "node=n2 action=drain reason=\"cgreap: short of memory\"", "n2"),
                         logged(7h, "node=n1 action=resume"), logged(10h, "node=n1 action=drain"),
                         logged(10h, job_message(7, "stuck"))};
    const LogSummary summary = summary_of(lines);
    CHECK(summary.drains.at("cgreap: stuck job").users.at("alice") == Figures{.drains = 1, .out_of_service = 3h});
    CHECK(summary.drains.at("cgreap: short of memory").total == Figures{.drains = 1, .out_of_service = 1h});
    CHECK(summary.still_drained == LogLines{"n2"});
    CHECK(summary_of(lines, kReportTime - 8h).all.total == Figures{.drains = 2, .out_of_service = 2h});
    CHECK(summary_of(lines, kReportTime - 6h).all.total == Figures{.drains = 1, .out_of_service = 1h});
}

TEST_CASE("Slurm's own drain begins with the stuck job") {
    const std::string resume = "node=n1 action=resume reason=\"Kill task failed (JobId=7 StepId=0)\"";
    const LogSummary summary = summary_of({logged(9h, job_message(7, "stuck")), logged(7h, resume), logged(2h, resume),
                                           logged(1h, "node=n1 action=restore_reason reason=\"bad DIMM\"")});
    CHECK(summary.drains.size() == 1);
    CHECK(summary.drains.at("Kill task failed").total == Figures{.drains = 2, .out_of_service = 2h});
    CHECK(summary.untimed_drains == 1);
}

TEST_CASE("a repeated line is known after the tables have filled") {
    LogLines lines;
    for (int job = 0; job < 4000; ++job) lines.push_back(logged(1h, job_message(job % 2000, "removed", "killed=1")));
    const LogSummary summary = summary_of(lines, std::nullopt, 4096);
    CHECK(summary.all.total == Figures{.jobs = 2000, .killed_processes = 2000});
    CHECK_FALSE(summary.is_approximate);
}

TEST_CASE("a report that had to forget says so, and still knows the latest jobs") {
    LogLines lines;
    for (int job = 0; job < 100; ++job) lines.push_back(logged(1h, job_message(job, "removed")));
    lines.push_back(lines.at(97));
    CHECK_FALSE(summary_of(lines).is_approximate);
    const LogSummary summary = summary_of(lines, std::nullopt, 16);
    CHECK(summary.is_approximate);
    CHECK(summary.all.total.jobs == 100);
}

}  // namespace cgreap
