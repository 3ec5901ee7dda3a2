// SPDX-License-Identifier: GPL-2.0-or-later
#include <array>

#include "common/job/phrases.h"
#include "epilog/render/reports.h"

namespace cgreap {

Json json_of(std::span<const Finding> findings) {
    Json all = Json::array();
    for (const auto& finding : findings) {
        all.push_back({{"kind", to_string(finding.kind)},
                       {"severity", to_string(finding.severity)},
                       {"job", json_of(finding.job)},
                       {"pid", finding.pid ? Json(raw(*finding.pid)) : Json()},
                       {"text", finding.text},
                       {"advice", json_of(finding.advice)}});
    }
    return all;
}

std::string findings_text(std::span<const Finding> findings) {
    constexpr std::size_t kMostOfOneKind = 10;
    std::map<FindingKind, std::size_t> counts;
    std::string text;
    for (const auto& finding : findings) {
        if (++counts[finding.kind] > kMostOfOneKind) continue;
        text += fmt::format("{}: {}\n", finding.severity, finding.text);
        if (!finding.advice.empty()) text += fmt::format("  -> {}\n", finding.advice);
    }
    for (const auto& [kind, count] : counts) {
        if (count > kMostOfOneKind)
            text += fmt::format("{} more of the kind {}; --json has all\n", count - kMostOfOneKind, kind);
    }
    return text;
}

std::string check_summary(const CheckResult& check) {
    std::vector<std::string> parts;
    for (const auto& [kind, noun] : {std::pair{FindingKind::stuck, "stuck job"},
                                     {FindingKind::escape, "escaped process"},
                                     {FindingKind::device_holder, "stray device holder"},
                                     {FindingKind::leak, "leaked job"},
                                     {FindingKind::unrecorded, "unrecorded job"},
                                     {FindingKind::overdue_script, "overdue script"}}) {
        if (check.count(kind) > 0) parts.push_back(counted(check.count(kind), noun));
    }
    if (check.count(FindingKind::leftovers) > 0)
        parts.push_back(counted(check.count(FindingKind::leftovers), "job") + " with leftovers");
    if (check.count(FindingKind::full_filesystem) > 0) parts.emplace_back("the files of ended jobs fill a filesystem");
    if (check.count(FindingKind::cgroup_ids) > 0) parts.emplace_back("memory cgroup ids are running out");
    if (check.count(FindingKind::memory) > 0) parts.emplace_back("the node is short of memory");
    if (check.count(FindingKind::spare_users) > 0) parts.emplace_back("SpareUsers stops the cleaning of leftovers");
    if (check.count(FindingKind::incomplete) > 0) parts.emplace_back("the node could not be checked in full");
    return parts.empty() ? "no leak, stuck job or escape" : join(parts, ", ");
}

int nagios_status(Severity severity) {
    constexpr std::array kStatuses{0, 0, 1, 3, 2};
    return kStatuses.at(static_cast<std::size_t>(severity));
}

}  // namespace cgreap
