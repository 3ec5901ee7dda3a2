// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/cache/reclaim.h"
#include "common/checks/faults.h"
#include "plugin/job_memory.h"
#include "tests/unit/testing.h"

namespace cgreap {

namespace {

Timestamp seconds_after_boot(int seconds) { return {Time(100s), std::chrono::seconds(seconds), false}; }

std::string in_words(const ReclaimPlan& plan) {
    std::vector<std::string> parts;
    if (plan.may_reclaim) parts.emplace_back("reclaim");
    if (plan.obstacle != Reason::none)
        parts.push_back(fmt::format("{} for {}", plan.waits ? "wait" : "pass over", plan.obstacle));
    return join(parts, ", ");
}

}  // namespace

TEST_CASE("is the job over?") {
    const EndedMark end{.at = seconds_after_boot(10)};
    const ControllerAnswer has_it{end, true};
    const ControllerAnswer lacks_it{end, false};
    const StepdProbe present{Presence::present};
    const StepdProbe absent{Presence::absent};

    CHECK(judge({present}) == Verdict::live);
    CHECK(judge({.stepds = present, .controller = lacks_it}) == Verdict::live);
    CHECK(judge({present, end, true}) == Verdict::ending);
    CHECK(judge({absent, end, true, has_it}) == Verdict::dead);
    CHECK(judge({absent, end, false}) == Verdict::unknown);
    CHECK(judge({.stepds = absent, .controller = has_it}) == Verdict::live);
    CHECK(judge({.stepds = absent, .controller = lacks_it}) == Verdict::dead);
    CHECK(judge({absent}) == Verdict::unknown);
    CHECK(judge({{Presence::unknown}, end, true, lacks_it}) == Verdict::unknown);

    SECTION("news of its end is void once it has started again") {
        CHECK(judge({present, end, true, {}, end.at + 1s}) == Verdict::live);
        CHECK(judge({absent, end, true, {}, end.at + 1s}) == Verdict::unknown);
        CHECK(judge({absent, {}, false, lacks_it, end.at + 1s}) == Verdict::unknown);
        CHECK(judge({{Presence::absent, {Time(1s)}}, end, true}) == Verdict::unknown);
    }
    SECTION("a clock that was stepped back does not make the run later than its end") {
        const Timestamp started{end.at.wall + 1h, end.at.uptime - 1s, false};
        CHECK(judge({absent, end, true, {}, started}) == Verdict::dead);
        CHECK_FALSE(is_requeued({absent, end, true, {}, started}, end.at));
    }
    SECTION("a job of which nothing is known is not requeued") { CHECK_FALSE(is_requeued({absent}, end.at)); }
}

TEST_CASE("reclaim waits while it would do harm") {
    MemoryFacts facts{.usage = {.total = mib(100), .cache = mib(100)},
                      .node = {.dirty = mib(50), .writeback = mib(50)}};
    facts.empty_for = 3s;
    const bool v1 = GENERATE(true, false);
    facts.traits = v1 ? kV1Traits : kV2Traits;
    CHECK(in_words(plan_reclaim(facts)) == "reclaim");

    SECTION("writeback, for however long") {
        facts.usage.writeback = mib(20);
        facts.waited = 100h;
        CHECK(in_words(plan_reclaim(facts)) == (v1 ? "wait for writeback" : "reclaim, wait for writeback"));
    }
    SECTION("pages that were dirty in the job's figures, and are under writeback in the node's") {
        facts.usage.dirty = mib(20);
        facts.node.dirty = {};
        CHECK(in_words(plan_reclaim(facts)) == (v1 ? "wait for writeback" : "reclaim, wait for writeback"));
    }
    SECTION("on v1, until the statistics have caught up") {
        facts.empty_for = 1s;
        CHECK(in_words(plan_reclaim(facts)) == (v1 ? "wait for statistics" : "reclaim"));
        facts.node = {};
        CHECK(in_words(plan_reclaim(facts)) == "reclaim");
    }
    SECTION("on v1 where they never do, until the whole node has no writeback") {
        facts.node.cgroup_stats_catch_up = false;
        CHECK(in_words(plan_reclaim(facts)) == (v1 ? "wait for writeback" : "reclaim"));
        facts.empty_for = 1min;
        CHECK(in_words(plan_reclaim(facts)) == (v1 ? "pass over for writeback" : "reclaim"));
        facts.node.writeback = {};
        CHECK(in_words(plan_reclaim(facts)) == "reclaim");
    }
    SECTION("v1 does not force-empty what it would swap") {
        facts.usage.shared = mib(1);
        facts.node.swap = mib(1024);
        CHECK(in_words(plan_reclaim(facts)) == (v1 ? "pass over for swap" : "reclaim"));
    }
    SECTION("while somebody wants the cache") {
        facts.wanted_for = [] { return Duration(1min); };
        CHECK(in_words(plan_reclaim(facts)) == "wait for shared_cache");
    }
}

TEST_CASE("a job waits for its last unwritten pages until the kernel's flush is past") {
    MemoryFacts facts{.usage = {.total = kib(50), .cache = kib(8), .dirty = kib(4)}, .node = {.dirty = mib(1)}};
    const bool v1 = GENERATE(true, false);
    facts.traits = v1 ? kV1Traits : kV2Traits;
    facts.waited = 5s;
    const ReclaimPlan plan = plan_reclaim(facts);
    CHECK(in_words(plan) == (v1 ? "wait for writeback" : "reclaim, wait for writeback"));
    CHECK(plan.retry_in == Duration(30s));
    CHECK(plan.is_slight);

    SECTION("pages that are dirtied over and over") { facts.waited = 1min; }
    SECTION("a node that flushes late") { facts.node.time_to_flush = 5min; }
    SECTION("a node that never flushes by itself") { facts.node.time_to_flush = 0s; }
    CHECK(in_words(plan_reclaim(facts)) == (v1 ? "pass over for writeback" : "reclaim, pass over for writeback"));
}

TEST_CASE("a charge that the statistics do not explain is waited for, but only for a moment") {
    const auto plan_for = [](const MemoryUsage& usage, Duration empty_for) {
        return plan_reclaim({.traits = kV2Traits, .usage = usage, .empty_for = empty_for});
    };
    const MemoryUsage stale{.total = mib(40), .slab = kib(12)};
    CHECK(in_words(plan_for(stale, 500ms)) == "wait for statistics");
    CHECK(plan_for(stale, 500ms).retry_in == Duration(2s));
    CHECK_FALSE(plan_for(stale, 3s).waits);
    CHECK_FALSE(plan_for({.total = mib(40), .cache = mib(39)}, 0s).waits);
    CHECK_FALSE(plan_for({.total = mib(40), .shared = mib(39)}, 0s).waits);
    CHECK_FALSE(plan_for({.total = mib(1)}, 0s).waits);
}

TEST_CASE("a directory that may not wait gets the true reason") {
    ReclaimPlan plan{.obstacle = Reason::writeback, .waits = true};
    MemoryUsage usage{.total = mib(100), .cache = mib(100)};
    AdmissionFacts facts;
    facts.count_waiting_jobs = [] { return 250; };
    const auto refusal = [&] { return refusal_to_wait(plan, usage, facts).value_or(Reason::none); };
    CHECK(refusal() == Reason::none);

    SECTION("a few pages have fewer places, and a job is admitted only once") {
        plan.is_slight = true;
        CHECK(refusal() == Reason::no_room);
        facts.was_admitted = true;
        CHECK(refusal() == Reason::none);
        facts.is_in_hurry = true;
        CHECK(refusal() == Reason::writeback);
    }
    SECTION("a requeued run inherits no shared memory, and none that the statistics may hide") {
        facts.can_be_inherited = facts.was_admitted = true;
        CHECK(refusal() == Reason::none);
        usage.total = mib(180);
        CHECK(refusal() == Reason::shared_memory);
        plan.obstacle = Reason::statistics;
        CHECK(refusal() == Reason::statistics);
        facts.slurm_awaits_reclaim = true;
        CHECK(refusal() == Reason::none);
    }
    SECTION("without StateDir only the worker can wait") {
        facts.has_state = false;
        CHECK(refusal() == Reason::no_state);
        plan.obstacle = Reason::statistics;
        CHECK(refusal() == Reason::none);
    }
    SECTION("a kept cache needs a place among the kept") {
        plan.obstacle = Reason::shared_cache;
        facts.has_place_among_kept = [] { return false; };
        CHECK(refusal() == Reason::no_room);
    }
}

TEST_CASE("what a next step would inherit includes the kernel's memory, and not the page cache") {
    const std::string common = "anon 1000\nfile 900000\nshmem 200\nslab_reclaimable 5000\nslab 5030\npercpu 7000\n";
    CHECK(unreclaimable_memory(common) == Bytes{6230});
    CHECK(unreclaimable_memory(common + "kernel 12034\n") == Bytes{6234});
}

TEST_CASE("a job is overdue once it has been completing for longer than Slurm waits for a killed task") {
    const SlurmConf conf("slurm.conf", parse_conf_lines("killwait=10\r\n", "conf"));
    const UsersJob job{.state = "COMPLETING", .ended = Time(1000s)};
    CHECK_FALSE(is_overdue_completing(job, conf, Time(1070s)));
    CHECK(is_overdue_completing(job, conf, Time(1071s)));
    CHECK_FALSE(is_overdue_completing({.state = "RUNNING", .ended = Time(1000s)}, conf, Time(2000s)));
    CHECK_FALSE(is_overdue_completing({.state = "COMPLETING"}, conf, Time(2000s)));
}

TEST_CASE("a charge that the statistics do not explain may be shared memory") {
    CHECK(may_have_shared_memory({.total = mib(1), .shared = mib(1)}));
    CHECK(may_have_shared_memory({.total = mib(80)}));
    CHECK(may_have_shared_memory({.total = mib(180), .cache = mib(100)}));
    CHECK(may_have_shared_memory({.total = mib(80), .anonymous = mib(80)}));
    CHECK_FALSE(may_have_shared_memory({.total = mib(90), .cache = mib(80), .anonymous = mib(3), .slab = mib(5)}));
    CHECK_FALSE(may_have_shared_memory({.total = mib(30), .most_prepaid = mib(32)}));
}

TEST_CASE("the OOM verdict counts kills, less those of an earlier run") {
    CHECK(judge_oom(std::nullopt, 0) == Oom::unknown);
    CHECK(judge_oom(0, 3) == Oom::none);
    CHECK(judge_oom(1, 1) == Oom::job_limit);
    CHECK(judge_oom(1, 0) == Oom::node);
    const Run second{.inherited_oom_kills = 1, .inherited_limit_ooms = 1, .inherited_peak = mib(100)};
    CHECK(judge_oom(2, 1, second) == Oom::node);

    Outcome outcome;
    const Record record{.run = second};
    take_counters(outcome, kV2Traits, {1, 1, mib(100), mib(400)}, &record);
    CHECK(outcome.oom == Oom::none);
    CHECK_FALSE(outcome.peak);
    take_counters(outcome, kV1Traits, {.oom_kills = 0}, nullptr);
    CHECK(outcome.oom == Oom::unknown);
}

}  // namespace cgreap
