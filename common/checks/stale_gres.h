// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace cgreap {

// By the kind's name, with its types added up: a job that asked for no type is not always shown with one.
using GresCounts = std::map<std::string, std::uint64_t, std::less<>>;

// "gpu:a100:2(IDX:0-1),shard:3(2/4,1/4),bandwidth(CNT:4)", as in GresUsed and in a job's details.
GresCounts parse_gres_list(std::string_view text);

struct NodeGres {
    GresCounts used;  // the larger of GresUsed and AllocTRES
    bool completing = false;
};

// From `scontrol -d show node`. Throws if no node is in it.
std::map<std::string, NodeGres> parse_node_gres(std::string_view text);

struct JobsOnNode {
    GresCounts held;
    std::size_t fingerprint = 0;  // changes when a job starts, ends or changes state there
};

// From `scontrol -d show job`, by node. Throws if it is not a list of jobs.
std::unordered_map<std::string, JobsOnNode> parse_job_gres(std::string_view text);

struct StaleGres {
    std::string node;
    std::string gres;
    std::uint64_t used = 0;  // as the controller counts
    std::uint64_t held = 0;  // by jobs
};

struct GresAudit {
    std::size_t nodes = 0;
    std::vector<StaleGres> stale;
};

// `show` returns what scontrol shows for "node" or "job". It is called twice, and five times if anything looks stale.
GresAudit audit_gres(const std::function<std::string(const char* what)>& show, const std::function<void()>& pause);

}  // namespace cgreap
