// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/checks/stale_gres.h"

#include <algorithm>

#include "common/slurm/hostlist.h"
#include "common/sys/error.h"

namespace cgreap {
namespace {

constexpr std::string_view kStatesWithoutNodes =
    "PENDING,COMPLETED,CANCELLED,FAILED,TIMEOUT,NODE_FAIL,PREEMPTED,BOOT_FAIL,DEADLINE,OUT_OF_MEMORY,REQUEUED,"
    "REQUEUE_HOLD,REQUEUE_FED,SPECIAL_EXIT,RESV_DEL_HOLD,REVOKED";

// "4" or "4G". A figure that Slurm has rounded, such as "1.50G", is of no use for a comparison.
std::uint64_t parse_count(std::string_view text) {
    const auto unit = text.empty() ? std::string_view::npos : std::string_view("KMGTP").find(text.back());
    if (unit == std::string_view::npos) return parse_number<std::uint64_t>(text).value_or(0);
    return parse_number<std::uint64_t>(text.substr(0, text.size() - 1)).value_or(0) << (10 * (unit + 1));
}

// The word after `key` on a line, if the line starts with the key or has it after a blank.
std::optional<std::string_view> word_after(std::string_view line, std::string_view key) {
    auto at = line.find(key);
    while (at != std::string_view::npos && at > 0 && line[at - 1] != ' ') at = line.find(key, at + 1);
    if (at == std::string_view::npos) return std::nullopt;
    return split_once(line.substr(at + key.size()), ' ').first;
}

// "cpu=4,gres/gpu=2,gres/gpu:a100=2": the sum over all types may be there, or not.
void take_alloc_tres(std::string_view text, GresCounts& used) {
    GresCounts whole;
    GresCounts typed;
    for (const auto item : split(text, ",")) {
        const auto [key, count] = split_once(item, '=');
        if (!key.starts_with("gres/")) continue;
        const auto [name, type] = split_once(split_once(key, '/').second, ':');
        (type.empty() ? whole : typed)[std::string(name)] += parse_count(count);
    }
    for (const auto* counts : {&whole, &typed}) {
        for (const auto& [name, count] : *counts) used[name] = std::max(used[name], count);
    }
}

// A job's name or comment can span lines, and so be taken for anything.
std::vector<std::string> nodes_or_none(std::string_view expression) {
    return value_unless_failed([&] { return expand_hostlist(expression); }).value_or(std::vector<std::string>{});
}

std::uint64_t count_of(const GresCounts& counts, const std::string& gres) {
    const auto found = counts.find(gres);
    return found == counts.end() ? 0 : found->second;
}

}  // namespace

GresCounts parse_gres_list(std::string_view text) {
    GresCounts counts;
    for (auto item : split_outside(text, "()", ",")) {
        std::string_view detail;
        if (const auto opening = item.rfind('('); item.ends_with(')') && opening != std::string_view::npos) {
            detail = item.substr(opening + 1, item.size() - opening - 2);
            item = item.substr(0, opening);
        }
        const std::uint64_t count =
            parse_count(detail.starts_with("CNT:") ? split_once(detail, ':').second : item.substr(item.rfind(':') + 1));
        if (count > 0) counts[std::string(split_once(item, ':').first)] += count;
    }
    return counts;
}

std::map<std::string, NodeGres> parse_node_gres(std::string_view text) {
    std::map<std::string, NodeGres> nodes;
    NodeGres* node = nullptr;
    for (const auto raw_line : split(text, "\n")) {
        const auto line = trim(raw_line);
        const auto value = [&] { return split_once(split_once(line, '=').second, ' ').first; };
        if (raw_line.starts_with("NodeName=")) node = &nodes[std::string(value())];
        if (node == nullptr) continue;
        if (line.starts_with("State=")) node->completing = contains(value(), "COMPLETING");
        if (line.starts_with("AllocTRES=")) take_alloc_tres(value(), node->used);
        if (!line.starts_with("GresUsed=")) continue;
        for (const auto& [name, count] : parse_gres_list(value())) node->used[name] = std::max(node->used[name], count);
    }
    if (nodes.empty()) throw Error("scontrol lists no node: \"{}\"", excerpt(text));
    return nodes;
}

std::unordered_map<std::string, JobsOnNode> parse_job_gres(std::string_view text) {
    if (!text.ends_with('\n') || (!text.starts_with("JobId=") && !text.starts_with("No jobs")))
        throw Error("scontrol's list of jobs is cut short or makes no sense: \"{}\"", excerpt(text));
    std::unordered_map<std::string, JobsOnNode> nodes;
    std::string_view job;
    std::string_view state;
    for (const auto raw_line : split(text, "\n")) {
        const auto line = trim(raw_line);
        if (raw_line.starts_with("JobId=")) job = split_once(line, ' ').first;
        if (line.starts_with("JobState=")) state = word_after(line, "JobState=").value_or("");
        const auto gres = line.starts_with("Nodes=") ? word_after(line, "GRES=") : std::nullopt;
        if (!gres) continue;
        const GresCounts counts = list_has(kStatesWithoutNodes, state) ? GresCounts{} : parse_gres_list(*gres);
        const std::size_t fingerprint = std::hash<std::string>{}(fmt::format("{} {}", job, state));
        for (const auto& name : nodes_or_none(word_after(line, "Nodes=").value_or(""))) {
            JobsOnNode& node = nodes[name];
            node.fingerprint += fingerprint;
            for (const auto& [kind, count] : counts) node.held[kind] += count;
        }
    }
    return nodes;
}

GresAudit audit_gres(const std::function<std::string(const char* what)>& show, const std::function<void()>& pause) {
    const auto first_nodes = parse_node_gres(show("node"));
    auto first_jobs = parse_job_gres(show("job"));
    std::vector<StaleGres> suspects;
    for (const auto& [name, node] : first_nodes) {
        for (const auto& [gres, used] : node.used) {
            const std::uint64_t held = count_of(first_jobs[name].held, gres);
            if (used > held) suspects.push_back({name, gres, used, held});
        }
    }
    GresAudit audit{.nodes = first_nodes.size()};
    if (suspects.empty()) return audit;

    // Nodes and jobs cannot be listed at one instant, so only a node whose jobs have not changed meanwhile counts.
    pause();
    auto before = parse_job_gres(show("job"));
    auto nodes = parse_node_gres(show("node"));
    auto after = parse_job_gres(show("job"));
    for (const auto& suspect : suspects) {
        const NodeGres& node = nodes[suspect.node];
        if (node.completing || before[suspect.node].fingerprint != after[suspect.node].fingerprint) continue;
        const std::uint64_t used = count_of(node.used, suspect.gres);
        const std::uint64_t held = count_of(after[suspect.node].held, suspect.gres);
        if (used == held + (suspect.used - suspect.held))
            audit.stale.push_back({suspect.node, suspect.gres, used, held});
    }
    return audit;
}

}  // namespace cgreap
