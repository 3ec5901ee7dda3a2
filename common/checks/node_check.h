// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/layout/layout.h"
#include "common/memory/account.h"
#include "common/node/finding.h"
#include "common/settings/config.h"

namespace cgreap {

struct NodeFigures {
    bool known = false;
    std::string node;
    std::uint64_t job_cgroups = 0;
    std::uint64_t waiting_jobs = 0;
    Bytes stranded;
    Bytes leftover_bytes;
    std::uint64_t leftover_files = 0;
    std::uint64_t strays = 0;
    std::uint64_t live_memcgs = 0;
    std::uint64_t dying_memcgs = 0;

    static void each_field(auto& figures, auto visit) {
        visit("known", figures.known);
        visit("node", figures.node);
        visit("job_cgroups", figures.job_cgroups);
        visit("waiting_jobs", figures.waiting_jobs);
        visit("stranded", figures.stranded);
        visit("leftover_bytes", figures.leftover_bytes);
        visit("leftover_files", figures.leftover_files);
        visit("strays", figures.strays);
        visit("live_memcgs", figures.live_memcgs);
        visit("dying_memcgs", figures.dying_memcgs);
    }
};

struct CheckResult {
    std::vector<Finding> findings;  // the most urgent first
    NodeFigures figures;
    std::optional<MemoryAccount> memory;

    std::size_t count(FindingKind kind) const;

    static void each_field(auto& check, auto visit) {
        visit("findings", check.findings);
        visit("figures", check.figures);
        visit("memory", check.memory);
    }
};

std::optional<Finding> judge_memcg_ids(MemcgCensus census, const Settings& settings);

// Changes nothing, and returns within five seconds whatever blocks. On a healthy node it asks no controller.
// What it could not look at is a finding of the kind "incomplete".
CheckResult check_node(const Invocation& invocation);

}  // namespace cgreap
