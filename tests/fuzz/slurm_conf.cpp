// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/slurm/gres.h"
#include "common/slurm/hooks.h"
#include "tests/fuzz/fuzz.h"

void cgreap::fuzz(std::string_view input) {
    may_refuse([&] {
        const auto lines = parse_conf_lines(input, "slurm.conf");
        const SlurmConf conf("slurm.conf", lines);
        find_plugin_line(lines);
        conf.epilog_timeout();
        if (const auto node = conf.node_on_host("node1")) require(node->host == "node1");
        gres_files_of(lines, "node1");
    });
}
