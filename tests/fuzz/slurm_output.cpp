// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/checks/installation.h"
#include "common/checks/stale_gres.h"
#include "common/drain/drain_report.h"
#include "tests/fuzz/fuzz.h"

void cgreap::fuzz(std::string_view input) {
    may_refuse([&] { parse_squeue(input, "node1", false); });
    may_refuse([&] { parse_squeue(input, "node1", true); });
    may_refuse([&] { parse_node_gres(input); });
    may_refuse([&] { parse_job_gres(input); });
    may_refuse([&] { parse_node_state(input); });
    is_kill_task_failed(input);
    is_line_about(input, "7");
    for (const auto& kind : values_of<FailureKind>())
        find_logged_failure(input, kind, std::nullopt, Time(1'800'000'000s));
    parse_slurm_release(input);
}
