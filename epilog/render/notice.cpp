// SPDX-License-Identifier: GPL-2.0-or-later
#include "epilog/render/notice.h"

#include "common/base/format.h"
#include "common/base/text.h"
#include "common/outcome/phrases.h"

namespace cgreap {

namespace {

std::string event_in_words(const std::string& event, const Outcome& outcome) {
    if (event == "failed") return fmt::format("its cleanup failed: {}", escape(outcome.error));
    if (event == "stuck") {
        const bool has_mount = !outcome.stuck_tasks.empty() && !outcome.stuck_tasks.front().mount.empty();
        return fmt::format("a task is {}{}", standing_of(outcome),
                           has_mount ? " at " + excerpt(outcome.stuck_tasks.front().mount) : "");
    }
    if (event == "oom") {
        if (outcome.oom == Oom::node) return "a task was killed because the whole node ran out of memory";
        return "a task was killed at the memory limit" + (outcome.limit ? " of " + to_string(*outcome.limit) : "");
    }
    const LeftoverCounts counts = outcome.leftovers.value_or(LeftoverCounts{});
    if (counts.has_any()) return "it has left " + leftovers_in_words(counts);
    return fmt::format("{} had to be killed after its end", counted(outcome.killed + counts.killed_strays, "process"));
}

}  // namespace

std::string notice_summary(const Notice& notice) {
    std::vector<std::string> parts;
    parts.reserve(notice.events.size());
    for (const auto& event : notice.events) parts.push_back(event_in_words(event, notice.outcome));
    return join(parts, ", and ");
}

Json json_of(const Notice& notice) {
    const Outcome& outcome = notice.outcome;
    Json json{{"events", notice.events}, {"summary", notice_summary(notice)}};
    json.update(json_of(outcome));
    json["user"] = json_of(outcome.user);
    json["limit_bytes"] = json_of(outcome.limit);
    json["oom_step"] = json_of(outcome.oom_step);
    json["stuck_tasks"] = Json::array();
    for (const auto& task : outcome.stuck_tasks) json["stuck_tasks"].push_back(json_of(task));
    return json;
}

}  // namespace cgreap
