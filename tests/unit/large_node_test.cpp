// SPDX-License-Identifier: GPL-2.0-or-later
// The thresholds that depend on the page size or on the number of CPUs. A node with four Grace chips has pages of
// 64 KiB and 288 CPUs, and no guest has that.

#include "common/cache/cache_policy.h"
#include "common/cache/reclaim.h"
#include "common/memory/account.h"
#include "tests/unit/testing.h"

namespace cgreap {
namespace {

constexpr Bytes kLargePage = kib(64);
constexpr unsigned kManyCpus = 288;

constexpr Bytes in_pages(std::uint64_t count, Bytes page_size) { return {count * page_size.count}; }

}  // namespace

TEST_CASE("the allowance for prepaid charges follows the page size, and hides little shared memory") {
    CHECK(allowance_for_prepaid(kib(4), 2) == kib(512));
    CHECK(allowance_for_prepaid(kLargePage, 2) == mib(8));
    CHECK(allowance_for_prepaid(kib(4), 128) == mib(32));
    CHECK(allowance_for_prepaid(kLargePage, kManyCpus) == mib(64));
    CHECK(allowance_for_prepaid(kLargePage, kManyCpus, Bytes{}) == mib(64));
    CHECK(allowance_for_prepaid(kLargePage, kManyCpus, mib(100)) == mib(1));

    MemoryUsage usage{.total = mib(1040), .cache = mib(1000), .page_size = kLargePage};
    usage.most_prepaid = allowance_for_prepaid(kLargePage, kManyCpus);
    CHECK_FALSE(may_have_shared_memory(usage));
    usage.total = mib(1100);
    CHECK(may_have_shared_memory(usage));
}

TEST_CASE("shared memory that could harm a job is measured in bytes, however large a page is") {
    const MemoryUsage usage{.total = mib(1), .shared = mib(1), .page_size = kLargePage};
    CHECK(may_have_shared_memory(usage));
    CHECK(reclaim_would_swap(usage, {.swap = mib(1024)}));
    // The job's record is on a tmpfs, and takes a page or two.
    CHECK_FALSE(may_have_shared_memory({.total = kib(128), .shared = kib(128), .page_size = kLargePage}));
}

TEST_CASE("late statistics are awaited, even where the CPUs could have prepaid as much") {
    const Bytes prepaid = allowance_for_prepaid(kLargePage, kManyCpus);
    CHECK(plan_reclaim({.usage = {.total = mib(40), .most_prepaid = prepaid, .page_size = kLargePage}}).waits);
}

TEST_CASE("the per-CPU counters of a job's many cgroups are taken neither for shared memory nor for hidden cache") {
    MemoryUsage usage = parse_memory_stat(CgroupVersion::v2, "inactive_file 1048576\npercpu 314572800\n");
    usage.total = mib(302);
    CHECK_FALSE(may_have_shared_memory(usage));
    CHECK_FALSE(plan_reclaim({.usage = usage}).waits);
    usage.total = mib(320);
    CHECK(may_have_shared_memory(usage));
}

TEST_CASE("a job's ten small files are a few pages, whatever their size") {
    const Bytes page = GENERATE(kib(4), kib(16), kLargePage);
    const Bytes ten_files = in_pages(10, page);
    const Bytes data = in_pages(100, page);

    SECTION("they are not reported as shared memory") {
        CHECK(MemoryUsage{.shared = ten_files, .page_size = page}.notable_shared() == Bytes{});
        CHECK(MemoryUsage{.shared = data, .page_size = page}.notable_shared() == data);
    }
    SECTION("they are not kept for the user's next job") {
        CHECK_FALSE(judge_cache({.usage = {.cache = ten_files, .page_size = page}, .in_stream = true}, Settings{}));
        CHECK(judge_cache({.usage = {.cache = data, .page_size = page}, .in_stream = true}, Settings{}));
    }
    SECTION("while they are unwritten, the job does not take the long wait for writeback") {
        MemoryFacts facts{.usage = {.total = ten_files, .cache = ten_files, .dirty = ten_files, .page_size = page}};
        facts.traits = GENERATE(kV1Traits, kV2Traits);
        facts.node.dirty = data;
        CHECK(plan_reclaim(facts).is_slight);
        facts.usage = {.total = data, .cache = data, .dirty = data, .page_size = page};
        CHECK_FALSE(plan_reclaim(facts).is_slight);
    }
}

TEST_CASE("a peak that is a few pages under the limit has reached it") {
    const Bytes page = GENERATE(kib(4), kLargePage);
    CHECK(has_reached_limit(mib(128) - in_pages(8, page), mib(128), page));
    CHECK_FALSE(has_reached_limit(mib(120), mib(128), page));
}

TEST_CASE("a reclaim takes at most eight of a large node's CPUs, and only while the next job waits") {
    CHECK(count_writers(true, mib(1024), kManyCpus) == 8);
    CHECK(count_writers(true, mib(1024), 2) == 2);
    CHECK(count_writers(true, mib(100), kManyCpus) == 1);
    CHECK(count_writers(false, mib(1024), kManyCpus) == 1);
}

TEST_CASE("the pages on the free lists of a large node's CPUs count as free") {
    std::string zoneinfo = "  pagesets\n";
    for (unsigned cpu = 0; cpu < kManyCpus; ++cpu) zoneinfo += fmt::format("    cpu: {}\n      count: 160\n", cpu);
    const KernelFigures figures = parse_kernel_figures({"MemFree: 1024 kB\n", zoneinfo, ""}, kLargePage);
    CHECK(figures.free == mib(1) + mib(2880));
}

}  // namespace cgreap
