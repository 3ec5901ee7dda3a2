// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/cache/cache_policy.h"

#include "tests/unit/testing.h"

namespace cgreap {
namespace {

std::string kept_for(const CacheFacts& facts, const Settings& settings = {}) {
    const auto wanted = judge_cache(facts, settings);
    return wanted ? to_string(wanted->kept_for) : "nobody";
}

}  // namespace

TEST_CASE("for whom a cache is kept") {
    CacheFacts facts{.usage = {.total = mib(20), .cache = mib(20)}};
    CHECK(kept_for(facts) == "nobody");

    SECTION("a stream, while it goes on and over a gap") {
        facts.in_stream = true;
        facts.since_users_last_job = 50s;
        CHECK(judge_cache(facts, {}).value_or(WantedCache{}).ends_in == 10s);
        CHECK(kept_for(facts, {.keep_warm = 0s}) == "nobody");
        facts.user_has_other_job = true;
        facts.waited = facts.since_users_last_job = 100h;
        CHECK(kept_for(facts) == "stream");
        CHECK(kept_for(facts, {.share_grace = 10min}) == "nobody");
        CHECK(kept_for(facts, {.reclaim = ReclaimPolicy::always}) == "nobody");
        facts.another_user_has_whole_node = true;
        CHECK(kept_for(facts) == "nobody");
    }
    SECTION("processes that use its files, or may") {
        facts.in_open_files = [] { return mib(1); };
        CHECK(kept_for(facts) == "nobody");
        facts.in_open_files = [] { return mib(10); };
        CHECK(kept_for(facts) == "open_files");
        facts.in_open_files = [] { return std::nullopt; };
        CHECK(kept_for(facts) == "unreadable_files");
        facts.usage.mapped = mib(10);
        CHECK(kept_for(facts) == "mapped_files");
    }
    SECTION("any job, with Reclaim=idle") {
        CHECK(kept_for(facts, {.reclaim = ReclaimPolicy::idle}) == "nobody");
        facts.node_has_job = true;
        CHECK(kept_for(facts) == "nobody");
        CHECK(kept_for(facts, {.reclaim = ReclaimPolicy::idle, .share_grace = 0s}) == "running_jobs");
    }
}

TEST_CASE("the oldest of each user and the largest have a place") {
    const auto job = [](unsigned number, unsigned uid, Bytes size) {
        return Outcome{
            .job = std::to_string(number), .uid = Uid{uid}, .began = {.uptime = Duration(number)}, .left = size};
    };
    std::vector<Outcome> kept;
    for (unsigned number = 10; number < 26; ++number) kept.push_back(job(number, 1, mib(10)));
    CHECK_FALSE(has_place_among_kept(job(30, 1, mib(5)), kept));
    CHECK(has_place_among_kept(job(30, 1, mib(50)), kept));
    CHECK(has_place_among_kept(job(5, 1, mib(5)), kept));
    CHECK(has_place_among_kept(job(30, 2, mib(5)), kept));
}

TEST_CASE("how many cores make a whole node") {
    const SlurmConf conf("slurm.conf",
                         parse_conf_lines("NodeName=bare\nNodeName=DEFAULT ThreadsPerCore=2\n"
                                          "NodeName=a CPUs=64\nNodeName=b Sockets=2 CoresPerSocket=8 CoreSpecCount=2\n",
                                          "slurm.conf"));
    const auto cores_of = [&](const char* node) {
        return conf.node_named(node).value_or(ListedNode{}).cores.value_or(0);
    };
    CHECK(cores_of("bare") == 0);
    CHECK(cores_of("a") == 32);
    CHECK(cores_of("b") == 14);
}

}  // namespace cgreap
