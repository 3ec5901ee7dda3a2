// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/drain/node_state_watch.h"

#include "common/drain/drain.h"
#include "common/drain/drain_store.h"
#include "common/drain/node_trouble.h"
#include "common/memory/shortage_watch.h"

namespace cgreap {

namespace {

// Changes whenever the controller should hear of something.
std::string summary_of_node(Node& node) {
    const NodeTrouble trouble = find_all_trouble(node);
    std::string summary = trouble.obstacle.empty() ? "clean" : "not clean";
    for (const DrainKind kind : trouble.kinds) summary += " " + to_string(kind);
    for (const auto& outcome : trouble.stuck_jobs) summary += " " + outcome.job;
    if (const auto drain = read_earlier_drain(node.settings())) summary += " " + format_time(drain->noted);
    if (is_shortage_noted(node) && watch_shortage(node) != ShortageStage::over) summary += " memory";
    return summary;
}

}  // namespace

bool NodeStateWatch::is_settled(Node& node) {
    if (!needs_node_state_update(node)) return true;
    const std::string summary = summary_of_node(node);
    if (std::exchange(last_seen_, summary) != summary) requests_.start_over();
    if (!requests_.is_due(node.now())) return false;
    requests_.note_try(node.now());
    const bool is_done = update_node_state(node);
    last_error_.clear();
    return is_done;
}

std::optional<Timestamp> NodeStateWatch::update(Node& node) {
    bool is_done = false;
    const auto error = failure_of([&] { is_done = is_settled(node); });
    if (error && std::exchange(last_error_, *error) != *error) node.log().error(*error);
    if (!is_done) return node.now() + kBetweenLooks;
    *this = {};
    return std::nullopt;
}

}  // namespace cgreap
