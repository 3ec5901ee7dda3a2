// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/job/finding.h"
#include "common/memory/account.h"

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

    CGREAP_FIELDS(known, node, job_cgroups, waiting_jobs, stranded, leftover_bytes, leftover_files, strays, live_memcgs,
                  dying_memcgs)
};

struct CheckResult {
    std::vector<Finding> findings;  // the most urgent first
    NodeFigures figures;
    std::optional<MemoryAccount> memory;

    std::size_t count(FindingKind kind) const;

    CGREAP_FIELDS(findings, figures, memory)
};

std::optional<Finding> judge_memcg_ids(MemcgCensus census, const Settings& settings);

// Changes nothing, and returns within five seconds whatever blocks. On a healthy node it asks no controller.
// What it could not look at is a finding of the kind "incomplete".
CheckResult check_node(const Invocation& invocation);

}  // namespace cgreap
