// SPDX-License-Identifier: GPL-2.0-or-later
#include <array>
#include <random>

#include "common/drain/drain_plan.h"
#include "common/job/phrases.h"
#include "common/memory/shortage.h"
#include "common/proc/services.h"
#include "tests/unit/testing.h"

namespace cgreap {
namespace {

// Of its 10,000 MiB, the kernel has 200 and the daemons have 100.
AccountFacts idle_node() {
    AccountFacts facts;
    facts.node = {.total = mib(10'000), .free = mib(9'700), .anonymous = mib(100), .kernel = mib(200)};
    facts.handed_out = facts.node.total;
    return facts;
}

void use_free_memory(AccountFacts& facts, Bytes KernelFigures::*use, Bytes size) {
    facts.node.free = facts.node.free - size;
    facts.node.*use += size;
}

AccountFacts node_with_service(Bytes size, const std::string& name = "hog.service") {
    AccountFacts facts = idle_node();
    use_free_memory(facts, &KernelFigures::anonymous, size);
    facts.units.push_back({name, {.total = size, .anonymous = size}});
    return facts;
}

Settings with_memory_warning(const std::string& value) {
    Settings settings;
    apply_setting(settings, "MemoryWarning=" + value, "test");
    return settings;
}

Finding memory_finding(const AccountFacts& facts) {
    return judge_memory(draw_up_account(facts), {}).value_or(Finding{});
}

// How long the supply has to last until a present shortage is over. The looks are ten seconds apart.
Duration time_to_recover(Shortage& shortage, Timestamp& now, MemorySupply supply = MemorySupply::ample) {
    shortage = follow_shortage(shortage, MemorySupply::too_little, now);
    REQUIRE(shortage.stage == ShortageStage::present);
    const Timestamp began = now;
    for (; now - began < 1h; now = now + 10s) {
        shortage = follow_shortage(shortage, supply, now);
        if (shortage.stage == ShortageStage::over) break;
    }
    return now - began;
}

}  // namespace

TEST_CASE("MemoryWarning is a size or a share") {
    const auto allowed = [](const std::string& value) {
        return with_memory_warning(value).memory_warning.of(mib(800));
    };
    CHECK(Settings{}.memory_warning.of(mib(800)) == mib(80));
    CHECK(allowed("12.5%") == mib(100));
    CHECK(allowed("100%") == mib(800));
    CHECK(allowed("0") == Bytes{});
    CHECK(allowed("512") == mib(512));
    CHECK(allowed("512m") == mib(512));
    CHECK(allowed("1.5GiB") == mib(1536));
    for (const auto* wrong : {"", "%", "101%", "-1G", "1.2.3", ".", "1e3", "0x10", "4 apples", "99999999999T"})
        CHECK(contains(refusal_of([&] { with_memory_warning(wrong); }), "MemoryWarning"));
}

TEST_CASE("Slurm hands out RealMemory less MemSpecLimit") {
    const auto handed_out = [](const std::string& text) {
        return memory_handed_out({"slurm.conf", parse_conf_lines(text, "conf")}, "n2", mib(4000));
    };
    CHECK(handed_out("NodeName=DEFAULT MemSpecLimit=500\r\nnodename=n[1-3] realmemory=3900\r\n") == mib(3400));
    CHECK(handed_out("NodeName=n2 RealMemory=8000") == mib(8000));
    CHECK(handed_out("SlurmdParameters=config_overrides\nNodeName=n2 RealMemory=8000") == mib(4000));
    CHECK(handed_out("NodeName=n2") == mib(1));
    CHECK_FALSE(handed_out("NodeName=n1 RealMemory=8000"));
}

TEST_CASE("what the kernel would give back includes ZFS's ARC above its minimum") {
    const std::string_view meminfo =
        "MemTotal: 9000 kB\nMemFree: 1000 kB\nActive(file): 200 kB\nInactive(file): 300 kB\nAnonPages: 700 kB\n"
        "Shmem: 60 kB\nKReclaimable: 50 kB\nSReclaimable: 40 kB\nSUnreclaim: 30 kB\nKernelStack: 8 kB\n"
        "PageTables: 5 kB\nVmallocUsed: 20 kB\nHugePages_Total: 2\nHugePages_Surp: 1\nHugepagesize: 2048 kB\n";
    const std::string_view zoneinfo =
        "  pagesets\n    cpu: 0\n      count: 3\n      high: 90\n    cpu: 1\n      count: 4\n";
    const std::string_view arcstats = "name type data\nc_min   4  102400\nsize    4  1024000\nhdr_size 4 7\n";

    const KernelFigures figures = parse_kernel_figures({meminfo, zoneinfo, ""}, kib(4));
    CHECK(figures.free == kib(1028));
    CHECK(figures.reclaimable == kib(550));
    CHECK(figures.kernel == kib(55));
    CHECK(figures.huge_pages == kib(4096));

    const KernelFigures with_zfs = parse_kernel_figures({meminfo, zoneinfo, arcstats}, kib(4));
    CHECK(with_zfs.reclaimable == kib(550 + 900));
    CHECK(with_zfs.kernel == kib(55 + 100));
}

TEST_CASE("a process belongs to the first unit below the slices, or to its container") {
    const auto unit = [](const std::string& text) { return unit_of(parse_memberships(text)); };
    CHECK(unit("0::/system.slice/db.service/worker\n").path == "/system.slice/db.service");
    CHECK(unit("4:memory:/\n1:name=systemd:/system.slice/db.service\n0::/\n").name == "db.service");
    CHECK(unit("0::/user.slice/user-7.slice/session-3.scope\n").name == "session-3.scope");
    CHECK(unit("0::/\n").name.empty());
    const std::string id(64, 'a');
    CHECK(unit("0::/system.slice/docker-" + id + ".scope\n").name == "container aaaaaaaaaaaa");
    CHECK(unit("1:name=systemd:/docker/" + id + "/inner\n").path == "/docker/" + id);
}

TEST_CASE("each use of memory goes to its own part") {
    AccountFacts facts = node_with_service(mib(400));
    use_free_memory(facts, &KernelFigures::anonymous, mib(1000));
    use_free_memory(facts, &KernelFigures::reclaimable, mib(50 + 70 + 500));
    use_free_memory(facts, &KernelFigures::shared, mib(10 + 20 + 30 + 300));
    use_free_memory(facts, &KernelFigures::huge_pages, mib(600));
    facts.node.free = facts.node.free - mib(800);
    facts.running_jobs = {{"job 1", {.total = mib(1060), .cache = mib(50), .shared = mib(10), .anonymous = mib(1000)}}};
    facts.ended_jobs = {{"job 2", {.total = mib(90), .cache = mib(70), .shared = mib(20)}}};
    facts.stranded_shared = mib(30);
    facts.tmpfs_mounts = {{"/dev/shm", mib(60)}, {"/run", mib(300)}};

    const MemoryAccount account = draw_up_account(facts);
    CHECK(account.size_of(MemoryPart::running_jobs) == mib(1010));
    CHECK(account.size_of(MemoryPart::kept_caches) == mib(70));
    CHECK(account.size_of(MemoryPart::ended_jobs) == mib(50));
    CHECK(account.size_of(MemoryPart::tmpfs) == mib(300));
    CHECK(account.size_of(MemoryPart::huge_pages) == mib(600));
    CHECK(account.size_of(MemoryPart::services) == mib(500));
    CHECK(account.size_of(MemoryPart::kernel) == mib(200));
    CHECK(account.size_of(MemoryPart::unexplained) == mib(800));
    CHECK(account.size_of(MemoryPart::cache) == mib(550));
    CHECK(account.shortfall() == mib(50 + 300 + 600 + 500 + 200));
}

TEST_CASE("what nothing explains counts against the node only while no job runs") {
    AccountFacts facts = idle_node();
    facts.node.free = facts.node.free - mib(2000);
    CHECK(contains(memory_finding(facts).text, "2.0G in what nothing explains"));
    facts.running_jobs = {{"job 1", {.total = mib(1)}}};
    CHECK_FALSE(judge_memory(draw_up_account(facts), {}));
}

TEST_CASE("any file on tmpfs may belong to a running job that has no memory cgroup") {
    AccountFacts facts = idle_node();
    use_free_memory(facts, &KernelFigures::shared, mib(2000));
    facts.running_jobs = {{"job 1", {.total = mib(1)}}};
    CHECK(judge_memory(draw_up_account(facts), {}));
    facts.has_job_without_memory_cgroup = true;
    CHECK_FALSE(judge_memory(draw_up_account(facts), {}));
}

TEST_CASE("the memory of a NUMA node without CPUs neither hides a shortage nor makes one") {
    const auto shortfall = [](Bytes real_memory, Bytes free_with_cpus, Bytes free_on_gpu) {
        const std::string meminfo =
            fmt::format("MemTotal: {} kB\nMemFree: {} kB\n", 1500 * 1024, (free_with_cpus + free_on_gpu).count / 1024);
        const std::string of_gpu =
            fmt::format("Node 1 MemTotal: {} kB\nNode 1 MemFree:  {} kB\n", 500 * 1024, free_on_gpu.count / 1024);
        return draw_up_account({parse_kernel_figures({meminfo, "", "", {of_gpu}}, kib(4)), real_memory}).shortfall();
    };
    const Bytes real_memory = GENERATE(mib(1000), mib(1500));
    CHECK(shortfall(real_memory, mib(1000), Bytes{}) == Bytes{});
    CHECK(shortfall(real_memory, mib(600), mib(500)) == mib(400));
}

TEST_CASE("shared memory that no mount shows goes to the unit that is charged for it") {
    AccountFacts facts = idle_node();
    use_free_memory(facts, &KernelFigures::shared, mib(2000));
    facts.units = {{"container abc", {.total = mib(2000), .shared = mib(2000)}}};
    CHECK(contains(memory_finding(facts).text, "2.0G in container abc"));
    facts.tmpfs_mounts = {{"/dev/shm", mib(2000)}};
    CHECK(contains(memory_finding(facts).text, "2.0G in files under /dev/shm"));
}

TEST_CASE("the account adds up, however the figures disagree") {
    std::mt19937 random(GENERATE(1U, 2U, 3U));
    const auto some = [&] { return kib(random() % (1U << (random() % 24))); };
    const auto some_usage = [&] {
        return MemoryUsage{.total = some(), .cache = some(), .shared = some(), .anonymous = some(), .slab = some()};
    };
    for (int round = 0; round < 200; ++round) {
        AccountFacts facts;
        facts.node = {mib(4000), some(), some(), some(), some(), some(), some(), some()};
        facts.stranded_shared = some();
        for (auto count = random() % 30; count > 0; --count) {
            for (auto* list : {&facts.running_jobs, &facts.ended_jobs, &facts.units})
                list->push_back({"a", some_usage()});
            for (auto* list : {&facts.leftovers, &facts.tmpfs_mounts}) list->push_back({"b", some()});
        }
        const MemoryAccount account = draw_up_account(facts);
        Bytes sum;
        for (const MemoryPart part : values_of<MemoryPart>()) sum += account.size_of(part);
        REQUIRE(sum == mib(4000));
    }
}

TEST_CASE("a node that is full of jobs or of cache is not short of memory") {
    AccountFacts facts = idle_node();
    use_free_memory(facts, &KernelFigures::reclaimable, mib(9700));
    CHECK(draw_up_account(facts).shortfall() == mib(300));

    facts = idle_node();
    use_free_memory(facts, &KernelFigures::anonymous, mib(7700));
    use_free_memory(facts, &KernelFigures::huge_pages, mib(2000));
    facts.node.surplus_huge_pages = mib(2000);
    facts.running_jobs = {{"job 1", {.total = mib(7700), .anonymous = mib(7700)}}};
    CHECK(draw_up_account(facts).shortfall() == mib(300));
    CHECK_FALSE(judge_memory(draw_up_account(facts), {}));
}

TEST_CASE("a shortfall above MemoryWarning is a warning that names the largest causes") {
    const auto supply = [](Bytes taken, const Settings& settings = {}) {
        return judge_supply(draw_up_account(node_with_service(taken)), settings);
    };
    CHECK(supply(mib(500)) == MemorySupply::ample);
    CHECK(supply(mib(700)) == MemorySupply::barely_enough);
    CHECK(supply(mib(701)) == MemorySupply::too_little);
    CHECK(supply(mib(701), with_memory_warning("2G")) == MemorySupply::ample);

    const Finding finding = memory_finding(node_with_service(mib(1536), "a\nb.service"));
    CHECK(finding.severity == Severity::warning);
    CHECK(finding.text ==
          "jobs can get 8.0G of memory, which is 1.8G less than the 9.8G that Slurm hands out; there is 1.5G in "
          "a\\x0ab.service, 200M in the kernel");
    CHECK(finding.advice == advice_for(MemoryPart::services));

    AccountFacts facts = idle_node();
    facts.handed_out = mib(20'000);
    CHECK(contains(memory_finding(facts).advice, "RealMemory"));
    facts.handed_out.reset();
    CHECK_FALSE(judge_memory(draw_up_account(facts), {}));
}

TEST_CASE("each relapse within a day makes a shortage last longer") {
    Shortage shortage;
    Timestamp now;
    for (const Duration expected : std::array<Duration, 5>{10s, 1min, 5min, 30min, 30min})
        CHECK(time_to_recover(shortage, now) == expected);
    now = now + 25h;
    CHECK(time_to_recover(shortage, now) == 10s);
    now = now + 25h;
    CHECK(time_to_recover(shortage, now, MemorySupply::barely_enough) == 30min);
}

TEST_CASE("memory that comes and goes does not end a shortage") {
    Shortage shortage;
    for (int look = 0; look < 20; ++look) {
        const MemorySupply supply = look % 2 == 0 ? MemorySupply::too_little : MemorySupply::ample;
        shortage = follow_shortage(shortage, supply, Timestamp{} + look * 10s);
        CHECK(shortage.stage != ShortageStage::over);
    }
}

TEST_CASE("Drain=memory drains for a shortage, and Drain=yes does not") {
    const auto action = [](const char* setting, std::string_view shown, const NodeTrouble& trouble) {
        Settings settings;
        apply_setting(settings, setting, "test");
        return plan_drain({parse_node_state(shown), trouble}, settings);
    };
    const NodeTrouble shortage{.kinds = {DrainKind::memory}};
    CHECK(action("Drain=yes", "idle|none", shortage) == DrainAction::none);
    CHECK(action("Drain=Memory", "idle|none", shortage) == DrainAction::drain);
    CHECK(action("Drain=memory", "drained|new disk", shortage) == DrainAction::none);
    CHECK(action("Drain=memory", "drained|cgreap: short of memory", shortage) == DrainAction::wait);
    CHECK(action("Drain=memory", "drained|cgreap: short of memory", {}) == DrainAction::resume);
}

}  // namespace cgreap
