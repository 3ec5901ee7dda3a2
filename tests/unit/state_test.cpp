// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/job/log_lines.h"
#include "common/job/progress.h"
#include "tests/unit/testing.h"

namespace cgreap {
namespace {

// As release 0.1.0 wrote them. Every later release has to read these; never edit them.
constexpr std::string_view kRecordV1 =
    "1 run uid=1001 started=1798200000000 array=4700_11 restarts=1 inherited_oom_kills=2 inherited_limit_ooms=3 .\n"
    "1 sluid name=s8CM2BS1FZ3W00 .\n"
    "1 step id=batch @cpu,cpuacct=/slurm/uid_1001/job_4711/step_batch @=/a\\x20b .\n"
    "1 step_end step=batch oom=job_limit peak=4096 limit=8192 .\n";
constexpr std::string_view kMarkV1 = "1 ended at=1798200001000 uid=1001 user=alice sluid=s8CM2BS1FZ3W00 .\n";
constexpr std::string_view kOutcomeV1 =
    "1 outcome job=4711 array=4700_11 uid=1001 user=alice result=stuck reason=tasks began=1798200001000 "
    "updated=1798200001840 first_kill=1798200001010 dirs=7 killed=2 counters_read=1 reclaim_tried=0 "
    "reclaimed=7838315315 left=12288 shared=0 peak=9771050598 oom=none steps=1 .\n"
    "1 step id=0 @=/job_4711/step_0 .\n"
    "1 victim pid=42 uid=1001 command=a\\x20b .\n"
    "1 stuck_task pid=42 command=a\\x20b state=D wchan=nfs_wait stack=nfs_wait[nfs],do_exit cause=nfs mount=/home .\n";

std::optional<EndedMark> decode_mark(std::string_view text) { return first_of_kind<EndedMark>(text, kMarkFile.kind); }

}  // namespace

TEST_CASE("format 1 opens whole") {
    const auto record = Record::from_lines(kRecordV1);
    REQUIRE(record);
    CHECK(encode(record->run) + encode_sluid(record->sluids.at(0)) + encode(record->steps.at(0)) +
              encode(record->ends.at(0)) ==
          kRecordV1);
    CHECK(path_in(record->steps.at(0).cgroups, "") == "/a b");
    CHECK(to_entry("ended", decode_mark(kMarkV1).value_or(EndedMark{})).encode() == kMarkV1);
    const std::string written = encode(Progress::from_lines(kOutcomeV1).value_or(Progress{}));
    const auto written_words = split(written);
    for (const auto word : split(kOutcomeV1)) CHECK(std::ranges::count(written_words, word) > 0);
}

TEST_CASE("a record that is torn anywhere gives only whole lines") {
    const auto first_line = kRecordV1.find('\n');
    for (std::size_t length = 0; length < kRecordV1.size(); ++length) {
        const auto record = Record::from_lines(kRecordV1.substr(0, length));
        REQUIRE(record.has_value() == (length >= first_line));
        if (record && !record->steps.empty()) REQUIRE(record->steps.front().cgroups.size() == 2);
    }
}

TEST_CASE("a run that the extern step has begun gets its array id and its restarts from the next step") {
    const std::string text = encode(Run{}) + encode(Step{.id = "extern"}) +
                             encode(Step{.id = "batch", .array = "13_2", .restarts = 1}) +
                             encode(Step{.id = "0", .restarts = 9});
    const Run run = Record::from_lines(text).value_or(Record{}).run;
    CHECK(run.array == "13_2");
    CHECK(run.restarts == 1);
}

TEST_CASE("what a later release adds is passed over") {
    const auto mark = decode_mark("1 novelty a=b .\n2 ended at=9 .\n1 ended at=5 colour=red .\n");
    CHECK(mark.value_or(EndedMark{}).at.wall == Time(5ms));
}

TEST_CASE("the log lines") {
    Outcome outcome = decode_outcomes(kOutcomeV1).at(0);
    CHECK(victims_line(outcome) == "job=4711 leftovers=42:a\\x20b,...");
    outcome.result = Result::removed;
    outcome.reason = Reason::none;
    CHECK(result_line(outcome) ==
          "job=4711 array=4700_11 user=alice result=removed dirs=7 killed=2 reclaimed=7.3G left=12K peak=9.1G oom=none "
          "took=840ms");
    outcome.user = "x result=clean\n";
    CHECK(contains(result_line(outcome), "user=x\\x20result\\x3dclean\\x0a result=removed"));
}

TEST_CASE("a time of format 1 equals itself however often it is read") {
    const auto read = [] { return decode_mark(kMarkV1).value_or(EndedMark{}).at; };
    const Timestamp first = read();
    int differences = 0;
    for (int i = 0; i < 2000; ++i) differences += read() == first ? 0 : 1;
    CHECK(differences == 0);
}

}  // namespace cgreap
