// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/reap/node_state_watch.h"

#include "common/reap/drain.h"

namespace cgreap {

namespace {

constexpr Duration kBetweenLooksAtNode = 10s;
constexpr Duration kLongestPauseInAsking = 2min;

// Changes whenever the controller should hear of something.
std::string summary_of_node(Node& node) {
    const NodeTrouble trouble = find_all_trouble(node);
    std::string summary = trouble.obstacle.empty() ? "clean" : "not clean";
    for (const DrainKind kind : trouble.kinds) summary += " " + to_string(kind);
    for (const auto& outcome : trouble.stuck_jobs) summary += " " + outcome.job;
    return summary;
}

}  // namespace

std::optional<Timestamp> NodeStateWatch::update(Node& node) {
    try {
        if (!needs_node_state_update(node)) {
            *this = {};
            return std::nullopt;
        }
        const std::string summary = summary_of_node(node);
        const bool has_changed = std::exchange(last_seen_, summary) != summary;
        if (has_changed || node.now() >= next_request_) {
            pause_ = has_changed ? kBetweenLooksAtNode : std::min(pause_ * 2, kLongestPauseInAsking);
            next_request_ = node.now() + pause_;
            const bool is_settled = update_node_state(node);
            last_error_.clear();
            if (is_settled) {
                *this = {};
                return std::nullopt;
            }
        }
    } catch (const Error& error) {
        if (std::exchange(last_error_, error.what()) != error.what()) node.log().error(error.what());
    }
    return node.now() + kBetweenLooksAtNode;
}

}  // namespace cgreap
