// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/cache/reclaim_plan.h"
#include "common/node/verdict.h"
#include "common/reap/counters.h"
#include "tests/unit/testing.h"

namespace cgreap {

namespace {

Timestamp seconds_after_boot(int seconds) { return {Time(100s), std::chrono::seconds(seconds), false}; }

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
    using Plan = ReclaimAction;
    MemoryFacts facts{.usage = {.total = mib(100), .cache = mib(100)},
                      .node = {.dirty = mib(50), .writeback = mib(50)}};
    facts.empty_for = 3s;
    const bool v1 = GENERATE(true, false);
    facts.traits = v1 ? kV1Traits : kV2Traits;
    CHECK(plan_reclaim(facts) == ReclaimPlan{Plan::reclaim});

    SECTION("writeback, for however long") {
        facts.usage.writeback = mib(20);
        facts.waited = 100h;
        CHECK(plan_reclaim(facts).action == (v1 ? Plan::wait : Plan::reclaim_clean_part));
    }
    SECTION("pages that were dirty in the job's figures, and are under writeback in the node's") {
        facts.usage.dirty = mib(20);
        facts.node.dirty = {};
        CHECK(plan_reclaim(facts).action == (v1 ? Plan::wait : Plan::reclaim_clean_part));
    }
    SECTION("on v1, until the statistics have caught up") {
        facts.empty_for = 1s;
        CHECK(plan_reclaim(facts).action == (v1 ? Plan::wait : Plan::reclaim));
        facts.node = {};
        CHECK(plan_reclaim(facts).action == Plan::reclaim);
    }
    SECTION("on v1 where they never do, until the whole node has no writeback") {
        facts.node.cgroup_stats_catch_up = false;
        CHECK(plan_reclaim(facts).action == (v1 ? Plan::wait : Plan::reclaim));
        facts.empty_for = 1min;
        CHECK(plan_reclaim(facts).action == (v1 ? Plan::skip : Plan::reclaim));
        facts.node.writeback = {};
        CHECK(plan_reclaim(facts).action == Plan::reclaim);
    }
    SECTION("v1 does not force-empty what it would swap") {
        facts.usage.shared = mib(1);
        facts.node.swap = mib(1024);
        CHECK(plan_reclaim(facts).action == (v1 ? Plan::skip : Plan::reclaim));
    }
}

TEST_CASE("a job waits for its last unwritten pages until the kernel's flush is past, if it may") {
    MemoryFacts facts{.usage = {.total = kib(50), .cache = kib(8), .dirty = kib(4)}, .node = {.dirty = mib(1)}};
    const bool v1 = GENERATE(true, false);
    facts.traits = v1 ? kV1Traits : kV2Traits;
    const ReclaimPlan without_wait{v1 ? ReclaimAction::skip : ReclaimAction::reclaim};
    CHECK(plan_reclaim(facts) == without_wait);

    facts.may_await_last_pages = [] { return true; };
    facts.waited = 5s;
    CHECK(plan_reclaim(facts) == ReclaimPlan{ReclaimAction::wait, Reason::writeback, 30s, false, true});
    SECTION("pages that are dirtied over and over") { facts.waited = 1min; }
    SECTION("a node that flushes late") { facts.node.time_to_flush = 5min; }
    SECTION("a node that never flushes by itself") { facts.node.time_to_flush = 0s; }
    CHECK(plan_reclaim(facts) == without_wait);
}

TEST_CASE("a charge that the statistics do not explain is waited for, but only for a moment") {
    const MemoryUsage stale{.total = mib(40), .slab = kib(12)};
    CHECK(wait_for_statistics(stale, 500ms) == Duration(2s));
    CHECK_FALSE(wait_for_statistics(stale, 3s));
    CHECK_FALSE(wait_for_statistics({.total = mib(40), .cache = mib(39)}, 0s));
    CHECK_FALSE(wait_for_statistics({.total = mib(40), .shared = mib(39)}, 0s));
    CHECK_FALSE(wait_for_statistics({.total = mib(1)}, 0s));
}

TEST_CASE("a charge that the statistics do not explain may be shared memory") {
    CHECK(may_have_shared_memory({.total = mib(1), .shared = mib(1)}));
    CHECK(may_have_shared_memory({.total = mib(80)}));
    CHECK(may_have_shared_memory({.total = mib(180), .cache = mib(100)}));
    CHECK(may_have_shared_memory({.total = mib(80), .anonymous = mib(80)}));
    CHECK_FALSE(may_have_shared_memory({.total = mib(90), .cache = mib(80), .anonymous = mib(3), .slab = mib(5)}));
    CHECK_FALSE(may_have_shared_memory({.total = mib(30), .most_prepaid = mib(32)}));
    CHECK_FALSE(directory_may_wait(kV2Traits, {.total = mib(180), .cache = mib(100)}));
}

TEST_CASE("the OOM verdict counts kills, less those of an earlier run") {
    CHECK(judge_oom({}) == Oom::unknown);
    CHECK(judge_oom({.oom_kills = 0, .limit_ooms = 3}) == Oom::none);
    CHECK(judge_oom({.oom_kills = 1, .limit_ooms = 1}) == Oom::job_limit);
    CHECK(judge_oom({.oom_kills = 1}) == Oom::node);
    const Run second{.inherited_oom_kills = 1, .inherited_limit_ooms = 1, .inherited_peak = mib(100)};
    CHECK(judge_oom({.oom_kills = 2, .limit_ooms = 1}, second) == Oom::node);

    Outcome outcome;
    const Record record{.run = second};
    take_counters(outcome, kV2Traits, {1, 1, mib(100), mib(400)}, &record);
    CHECK(outcome.oom == Oom::none);
    CHECK_FALSE(outcome.peak);
    take_counters(outcome, kV1Traits, {.oom_kills = 0}, nullptr);
    CHECK(outcome.oom == Oom::unknown);
}

}  // namespace cgreap
