// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/drain/drain_report.h"
#include "tests/unit/testing.h"

namespace cgreap {
namespace {

constexpr Time kDrainTime{1'800'000'000s};

std::string slurmd_lines(std::initializer_list<std::string_view> messages, Duration after_drain = 0s) {
    std::string log;
    for (const auto message : messages)
        log += fmt::format("{}{}\n", log_time_prefix(kDrainTime + after_drain, ""), message);
    return log;
}

// "JOB|WHAT|ERROR".
std::string failure_in(std::string_view log, std::string_view reason, std::optional<Time> drained = kDrainTime) {
    const auto failure = find_logged_failure(log, failure_in_reason(reason).value(), drained, kDrainTime + 1h);
    if (!failure) return "none";
    return fmt::format("{}|{}|{}", failure->job ? to_string(*failure->job) : "", failure->what, failure->error);
}

}  // namespace

TEST_CASE("Slurm's own reasons are known, also with the controller's notes") {
    CHECK(failure_in_reason("Epilog error : Not responding") == FailureKind::epilog);
    for (const char* reason : {"", "Kill task failed", "cgreap: stuck job", "NHC: Prolog error"})
        CHECK_FALSE(failure_in_reason(reason));
}

TEST_CASE("a failed script is found as each release of Slurm logs it") {
    const auto* message = GENERATE("error: [job 7] prolog failed status=3:0",             // 20.11 to 25.05
                                   "[7.extern] error: [job 7] prolog failed status=3:0",  // RunInJob
                                   "error: JobId=7 prolog failed status=3:0",             // 25.11 and 26.05
                                   "error: JobId=7 SLUID=s8FXR0A1B2C300 prolog failed status=3:0");
    CHECK(failure_in(slurmd_lines({message}), "Prolog error") == "7|the prolog of job 7 exited with status 3|");
    CHECK(failure_in(slurmd_lines({message}), "Epilog error") == "none");
}

TEST_CASE("a failed script comes with the first error that led to it") {
    const auto epilog = [](std::initializer_list<std::string_view> messages) {
        const std::string earlier =
            slurmd_lines({"error: epilog failed: rc:1 output:old", "error: [job 6] epilog failed status=1:0"}, -1min);
        return failure_in(earlier + slurmd_lines(messages), "Epilog error");
    };
    CHECK(epilog({"error: epilog failed: rc:2 output:no \x1b[2J", "error: [job 7] epilog failed status=2:0"}) ==
          R"(7|the epilog of job 7 exited with status 2|epilog failed: rc:2 output:no \x1b[2J)");
    CHECK(epilog({"error: run_command: epilog poll timeout @ 5000 msec",
                  "error: epilog killed by signal 15 output:", "error: [job 7] epilog failed status=0:15"}) ==
          "7|the epilog of job 7 was killed by signal 15|run_command: epilog poll timeout @ 5000 msec");
    CHECK(epilog({"error: spank/epilog returned status 0x0100", "error: [job 7] epilog failed status=1:0"}) ==
          "7|the epilog of job 7 exited with status 1|spank/epilog returned status 0x0100");
    CHECK(epilog({"error: epilog: Unable to create list of paths [/e/*]", "error: [job 7] epilog failed status=0:0"}) ==
          "7|the epilog of job 7 failed|epilog: Unable to create list of paths [/e/*]");
}

TEST_CASE("a prolog error can be a request that never came") {
    const std::string message = "Waiting for JobId=7 REQUEST_LAUNCH_PROLOG notification failed, giving up after 20 sec";
    CHECK(failure_in(slurmd_lines({"error: " + message}), "Prolog error") ==
          "7|the request for the prolog of job 7 did not arrive|" + message);
}

TEST_CASE("a failed batch step comes with the first error of that run") {
    const auto* end = GENERATE("[7.batch] error: job_manager exiting abnormally, rc = 4020",  // 20.11
                               "[7.batch] error: job_manager: exiting abnormally: Slurmd could not execve job");
    const std::string log = slurmd_lines(
        {"[7.batch] error: *** JOB 7 CANCELLED DUE TO JOB REQUEUE ***", "[7.batch] done with job",
         "[8.batch] error: of another job", "[7.0] error: job_manager: exiting abnormally: of another step",
         "[7.batch] error: pam_open_session: no", "[7.batch] error: in pam_setup", end});
    CHECK(failure_in(log, "batch job complete failure") ==
          "7|slurmstepd could not run the batch script of job 7|pam_open_session: no");
}

TEST_CASE("a full spool directory names a job only if Slurm does") {
    const auto spool = [](const std::string& start) {
        return failure_in(slurmd_lines({start + " No space left on device"}), "SlurmdSpoolDir is full");
    };
    CHECK(spool("[7.batch] error: mkdir(/job9/job00007):") ==
          "7|there was no room for the script of job 7|mkdir(/job9/job00007): No space left on device");
    CHECK(spool("error: creat(/s/cred_state.new):").starts_with("|slurmd could not save its state|creat("));
    CHECK(spool("error: write /s/cred_state.new error").starts_with("|slurmd could not save its state|write "));
    CHECK(spool("[7.batch] error: Could not open stdout file /home/job7:") == "none");

    const std::string over_two_seconds =
        slurmd_lines({"[7.batch] error: mkdir(/s/job00007): No space left on device"}, -1s) +
        slurmd_lines({"error: creat(/s/cred_state.new): No space left on device"});
    CHECK(failure_in(over_two_seconds, "SlurmdSpoolDir is full").starts_with("7|"));
}

TEST_CASE("a duplicate job is found as each release of Slurm logs it") {
    const std::string start = GENERATE("error: Job 7", "error: JobId=7", "error: JobId=7 SLUID=s8FXR0A1B2C300");
    CHECK(failure_in(slurmd_lines({start + " already running, do not launch second copy"}), "Duplicate jobid") ==
          "7|the controller sent job 7, which slurmd had started already|");
}

TEST_CASE("the failure that counts is the one at the time of the drain") {
    std::string log;
    for (const auto& [job, after_drain] : {std::pair{1, -86400s}, {2, 0s}, {3, 0s}, {4, 60s}})
        log += slurmd_lines({fmt::format("error: [job {}] epilog failed status=1:0", job)}, after_drain);
    CHECK(failure_in(log, "Epilog error").starts_with("2|"));
    CHECK(failure_in(log, "Epilog error", kDrainTime + 62s).starts_with("4|"));
    CHECK(failure_in(log, "Epilog error", std::nullopt).starts_with("4|"));
    CHECK(failure_in(log, "Epilog error", kDrainTime + 1h) == "none");
}

TEST_CASE("text within another line does not pass for a failure") {
    const auto* message = GENERATE("[8.0] error: execve(): [job 7] prolog failed status=1:0",
                                   "[8.0] error: TaskProlog failed status=1", "[job 7] prolog failed status=1:0");
    CHECK(failure_in(slurmd_lines({message}), "Prolog error") == "none");
}

}  // namespace cgreap
