// SPDX-License-Identifier: GPL-2.0-or-later
#include <array>

#include "common/settings/config.h"
#include "common/slurm/daemons.h"
#include "common/slurm/gres.h"
#include "common/slurm/hostlist.h"
#include "tests/unit/testing.h"

namespace cgreap {
namespace {

Settings settings_from(std::string_view text) {
    Settings settings;
    apply_settings_file(settings, parse_conf_lines(text, "cgreap.conf"));
    return settings;
}

SlurmConf slurm_conf_from(std::string_view text) { return {"/etc/slurm/slurm.conf", parse_conf_lines(text, "conf")}; }

}  // namespace

TEST_CASE("settings read the same however they were typed or saved") {
    const std::string text = GENERATE("Timeout=20s\nKill=no\n", "timeout=20\r\nKILL=No\r\n", "Timeout=20s\rKill=no",
                                      "\xEF\xBB\xBF# ours\n\n  Timeout = 20s  # long\n\tKill\t=\t\"no\"",
                                      "Timeout=20s \\\n Kill=false", "Timeout=1s\nTimeout=20s Kill=0");
    const Settings settings = settings_from(text);
    CHECK(settings.timeout == 20s);
    CHECK_FALSE(settings.kill);
    CHECK(settings.reclaim == ReclaimPolicy::yes);
}

TEST_CASE("a list reads the same on one line or on several") {
    const std::string text = GENERATE("CleanDirs=/a,/b Drain=stuck,escape", "CleanDirs=/a, /b Drain=stuck , escape",
                                      "CleanDirs=/a\nDrain=yes\nCleanDirs=/b,/a\nDrain=escape",
                                      "CleanDirs=/c\nCleanDirs=none\nCleanDirs=/a ,/b\nDrain=no\nDrain=escape,stuck");
    Settings settings = settings_from(text);
    CHECK(settings.clean_dirs == "/a,/b");
    CHECK(settings.drain == std::set{DrainKind::stuck, DrainKind::escape});
    for (const auto& word : with_lists_joined({"CleanDirs=/c,", "/d", "Drain=no"})) apply_setting(settings, word, "-o");
    CHECK(settings.clean_dirs == "/c,/d");
    CHECK(settings.drain.empty());
}

TEST_CASE("a wrong setting is refused with its place and a way out") {
    const auto refusal = [](std::string_view text) { return refusal_of([&] { settings_from(text); }); };
    CHECK(refusal("\nTimout=5") == "cgreap.conf:2: unknown key \"Timout\"; the nearest is Timeout");
    CHECK(refusal("Kill=perhaps") == "cgreap.conf:1: Kill takes yes or no, not \"perhaps\"");
    CHECK(refusal("DryRun") == "cgreap.conf:1: DryRun has no value; write DryRun=VALUE");
    CHECK(refusal("StateDir=run") == "cgreap.conf:1: StateDir takes an absolute path, not \"run\"");
    CHECK(contains(refusal("NodeName=../etc"), "one node's name"));
    CHECK(contains(refusal("Timeout=10 m"), "stray \"m\""));
    CHECK(contains(refusal(std::string_view("\xFF\xFEK\0i\0", 6)), "UTF-16"));
}

TEST_CASE("includes are followed, with globs and the cluster's name, and a loop is refused") {
    const ScratchFolder folder;
    folder.write("alpha-1.conf", "SlurmdSpoolDir=/spool/%n\n");
    const auto main = folder.write("slurm.conf", "ClusterName=Alpha\ninclude %c-*.conf\n");
    CHECK(SlurmConf::load(main).value("slurmdspooldir") == "/spool/%n");
    folder.write("alpha-2.conf", "Include slurm.conf\n");
    CHECK(contains(refusal_of([&] { SlurmConf::load(main); }), "does a file include itself?"));
}

TEST_CASE("a node is found by its host") {
    const auto conf =
        slurm_conf_from("NodeName=DEFAULT CPUs=2\nNodeName=gpu[08-11] NodeHostname=r1n[1-4]\nNodeName=a,b");
    CHECK(conf.node_on_host("r1n3").value_or(ListedNode{}).name == "gpu10");
    CHECK(conf.node_named("gpu08").value_or(ListedNode{}).host == "r1n1");
    CHECK(conf.node_on_host("b").value_or(ListedNode{}).name == "b");
    CHECK_FALSE(conf.node_on_host("gpu08"));
}

TEST_CASE("a node's name is found as slurmd finds it") {
    const HostNames host{"n1.cluster", [] { return std::vector<std::string>{"n1-ib"}; }};
    const auto name_of = [&](std::string_view conf, const std::vector<std::string>& arguments) {
        const std::array slurmds{parse_slurmd_arguments(arguments)};
        return *node_names_of(slurmds, slurm_conf_from(conf), host).begin();
    };
    CHECK(name_of("NodeName=n1.cluster,n1", {"slurmd", "-D"}) == "n1");
    CHECK(name_of("NodeName=n[1-2].cluster", {"slurmd"}) == "n1.cluster");
    CHECK(name_of("NodeName=fast NodeHostname=n1-ib", {"slurmd"}) == "fast");
    CHECK(name_of("NodeName=solo NodeHostname=localhost", {"slurmd"}) == "solo");
    CHECK(name_of("NodeName=n1", {"slurmd", "-DvN", "x"}) == "x");
    CHECK(name_of("NodeName=n1", {"slurmd", "-L/var/Z-N", "-Nx"}) == "x");
    CHECK(name_of("NodeName=n1", {"slurmd", "--conf", "Feature=N", "-DZ"}) == "n1.cluster");
    CHECK(name_of("NodeName=n1", {"slurmd", "-FNew"}).empty());
    CHECK(parse_slurmd_arguments(std::vector<std::string>{"slurmd", "-f", "/a/slurm.conf"}).slurm_conf ==
          "/a/slurm.conf");
}

TEST_CASE("host lists") {
    CHECK(expand_hostlist("r[1-2]n[09-10],x") == std::vector<std::string>{"r1n09", "r1n10", "r2n09", "r2n10", "x"});
    CHECK_FALSE(position_in_hostlist("n[01-10]", "n1"));
    for (const char* wrong : {"n[1", "n[2-1]", "n[]", "n[a]", "n[0-4000000000]", "a[1-9999]b[1-9999]"}) {
        CHECK(contains(refusal_of([&] { expand_hostlist(wrong); }), "the host list"));
    }
}

TEST_CASE("the epilog stays clear of Slurm's timeout") {
    CHECK(longest_epilog(slurm_conf_from("")) == kLongestDuration);
    CHECK(longest_epilog(slurm_conf_from("PrologEpilogTimeout=0")) == kLongestDuration);
    CHECK(longest_epilog(slurm_conf_from("PrologEpilogTimeout=60\nEpilogTimeout=0")) == kLongestDuration);
    CHECK(longest_epilog(slurm_conf_from("PrologEpilogTimeout=60")) == 58s);
    CHECK(longest_epilog(slurm_conf_from("PrologEpilogTimeout=60\nEpilogTimeout=2")) == 1s);
}

TEST_CASE("the plugin's line is told from others and from comments") {
    const auto line = find_plugin_line(parse_conf_lines(
        "required spank_pyxis.so\n#optional spank_cgreap.so Kill=yes\nREQUIRED /x/spank_cgreap.so Kill=no\r\n",
        "stack"));
    REQUIRE(line);
    CHECK(line->place == "stack:3");
    CHECK(line->required);
    CHECK(line->arguments == std::vector<std::string>{"Kill=no"});
}

TEST_CASE("gres.conf gives this node's devices") {
    const auto lines = parse_conf_lines(
        "AutoDetect=nvml\nNodeName=b[1-2] AutoDetect=off name=gpu FILE=/dev/g[0-1]\nName=nic "
        "MultipleFiles=/dev/x,/dev/y",
        "");
    using Files = std::vector<GresFiles>;
    const GresFiles nic{{"/dev/x", "/dev/y"}, false, true};
    CHECK(gres_files_of(lines, "a") == Files{nic, {{"/dev/nvidia[0-9]*"}, true}});
    CHECK(gres_files_of(lines, "b2") == Files{{{"/dev/g0", "/dev/g1"}, true}, nic});
    CHECK(gres_files_of(parse_conf_lines("AutoDetect=Full", ""), "a") ==
          Files{{{"/dev/nvidia[0-9]*"}, true}, {{"/dev/dri/renderD*"}, true}, {{"/dev/neuron[0-9]*"}, true}});
}

TEST_CASE("a job's GPUs are those that its cgroup allows, unless it allows too many") {
    const GresDevices plain{.gpus = {{1}, {2}}};
    CHECK(gpus_of_job(plain, {2}, 1) == DeviceSet{2});
    CHECK(gpus_of_job(plain, {}, 0) == DeviceSet{});
    CHECK(gpus_of_job(plain, {1, 2}, 2) == DeviceSet{1, 2});
    CHECK_FALSE(gpus_of_job(plain, {1, 2}, 1));

    // Each MIG instance has a file of its own, and that of the whole card.
    const GresDevices mig{.gpus = {{1, 10}, {1, 11}}};
    CHECK(gpus_of_job(mig, {1, 11}, 1) == DeviceSet{1, 11});
    CHECK_FALSE(gpus_of_job(mig, {1, 10, 11}, 1));
}

}  // namespace cgreap
