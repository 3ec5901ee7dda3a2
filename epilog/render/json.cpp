// SPDX-License-Identifier: GPL-2.0-or-later
#include "epilog/render/json.h"

#include "common/job/phrases.h"
#include "epilog/render/output.h"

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

std::string json_text(const Json& value) { return value.dump(-1, ' ', true, Json::error_handler_t::replace); }

Json with_header(const std::string& node, Json document) {
    Json whole{{"schema_version", kJsonSchemaVersion}, {"node", node}};
    for (const auto& field : document.items()) whole[field.key()] = std::move(field.value());
    return whole;
}

void print_json(const std::string& node, Json document) {
    print(json_text(with_header(node, std::move(document))) + "\n");
}

Json json_of(std::optional<Bytes> size) { return size ? Json(size->count) : Json(); }

Json json_of(std::optional<Uid> uid) { return uid ? Json(raw(*uid)) : Json(); }

Json json_of(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json json_of(const StuckTask& task) {
    return {{"pid", raw(task.pid)},
            {"command", task.command},
            {"state", std::string(1, task.state)},
            {"wait_channel", json_of(task.wchan)},
            {"stack", task.stack},
            {"cause", to_string(task.cause)},
            {"mount", json_of(task.mount)},
            {"module", json_of(task.module)},
            {"device", json_of(task.device)},
            {"makes_progress", task.makes_progress},
            {"advice", advice_for(task)}};
}

Json json_of(const Outcome& outcome) {
    const LeftoverCounts leftovers = outcome.leftovers.value_or(LeftoverCounts{});
    return {{"job", outcome.job},
            {"array", json_of(outcome.array)},
            {"uid", json_of(outcome.uid)},
            {"result", to_string(outcome.result)},
            {"reason", outcome.reason == Reason::none ? Json() : Json(to_string(outcome.reason))},
            {"error", json_of(outcome.error)},
            {"lock_holder", json_of(outcome.lock_holder)},
            {"kept_for", outcome.kept_for ? Json(to_string(*outcome.kept_for)) : Json()},
            {"dirs", outcome.dirs},
            {"killed", outcome.tasks_ended()},
            {"signalled", outcome.survivors.value_or(0)},
            {"reclaimed_bytes", outcome.reclaimed.count},
            {"left_bytes", outcome.left.count},
            {"shmem_bytes", outcome.shared.count},
            {"removed_files", leftovers.removed_files},
            {"removed_ipc", leftovers.removed_ipc},
            {"killed_strays", leftovers.killed_strays},
            {"peak_bytes", json_of(outcome.peak)},
            {"oom", to_string(outcome.oom)}};
}

std::string notice_summary(const Notice& notice) {
    const auto in_words = [&](const std::string& event) { return event_in_words(event, notice.outcome); };
    return join(transformed(notice.events, in_words), ", and ");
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
