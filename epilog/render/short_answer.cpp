// SPDX-License-Identifier: GPL-2.0-or-later
#include <set>

#include "common/job/phrases.h"
#include "epilog/render/reports.h"

namespace cgreap {
namespace {

constexpr std::size_t kLinesOfScreen = 24;

// Leaves out a piece of advice that it has given already.
class AdviceOnce {
public:
    std::string line_for(const std::string& advice) {
        return !advice.empty() && given_.insert(advice).second ? fmt::format("  -> {}\n", advice) : "";
    }

private:
    std::set<std::string> given_;
};

std::string group_text(const StayingGroup& group, AdviceOnce& advice) {
    const std::string amount = group.processes > 0 ? counted(group.processes, "process") : to_string(group.size);
    std::string text =
        fmt::format("{}: {} from {}", escape(group.user), amount, counted(group.jobs.size(), "ended job"));
    text += group.kept_by ? fmt::format(", kept by job {}\n", *group.kept_by)
                          : fmt::format("; it stays because {}\n", group.reason);
    return text + fmt::format("  such as {}\n", group.largest) + advice.line_for(group.advice);
}

// A job's own report takes the place of what the check says of it, and a group that of its things.
std::vector<Finding> findings_in_brief(const NodeAnswer& answer) {
    std::vector<Finding> findings = answer.findings;
    std::erase_if(findings, [&](const Finding& finding) {
        const auto has_job = [&](const StayingGroup& group) { return group.jobs.contains(finding.job); };
        return finding.kind == FindingKind::leftovers && std::ranges::any_of(answer.staying.groups, has_job);
    });
    for (const Finding& brief : transformed(answer.jobs, brief_of)) {
        const auto of_check = std::ranges::find_if(findings, [&](const Finding& finding) {
            return finding.job == brief.job &&
                   (finding.kind == FindingKind::stuck || finding.kind == FindingKind::leak);
        });
        if (of_check != findings.end()) {
            of_check->text = brief.text;
            of_check->advice = brief.advice;
        } else if (brief.severity != Severity::ok) {
            findings.push_back(brief);
        }
    }
    for (const auto& finding : answer.staying.findings) {
        if (!is_in_group(finding)) findings.push_back(finding);
    }
    return findings;
}

}  // namespace

std::string groups_text(std::span<const StayingGroup> groups) {
    AdviceOnce advice;
    std::string text;
    for (const auto& group : groups) text += group_text(group, advice);
    return text;
}

std::string short_answer_text(const NodeAnswer& answer) {
    constexpr std::size_t kMostOfOneKind = 3;
    AdviceOnce advice;
    std::vector<std::string> paragraphs;
    std::map<FindingKind, std::size_t> counts;
    bool has_more = false;
    for (const auto& finding : findings_in_brief(answer)) {
        if (++counts[finding.kind] > kMostOfOneKind) {
            has_more = true;
            continue;
        }
        paragraphs.push_back(
            fmt::format("{}: {}\n{}", finding.severity, finding.text, advice.line_for(finding.advice)));
    }
    for (const auto& group : answer.staying.groups) paragraphs.push_back(group_text(group, advice));
    if (paragraphs.empty()) return "Nothing is wrong on this node.\n";

    std::string text;
    for (const auto& paragraph : paragraphs) {
        const bool fits = split(text + paragraph, "\n").size() < kLinesOfScreen;
        if (fits) text += paragraph;
        if (!fits) has_more = true;
    }
    if (has_more) text += "There is more. ";
    return text + "cgreap why -v names each thing, and has the stacks and an account of the memory.\n";
}

Json json_of(const StayingGroup& group) {
    return {{"user", group.user},           {"jobs", group.jobs},
            {"bytes", group.size.count},    {"files", group.files},
            {"processes", group.processes}, {"kept_by", group.kept_by ? Json(to_string(*group.kept_by)) : Json()},
            {"reason", group.reason},       {"advice", json_of(group.advice)}};
}

}  // namespace cgreap
