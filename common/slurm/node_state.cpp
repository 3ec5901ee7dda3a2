// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/slurm/node_state.h"

#include <algorithm>

#include "common/base/error.h"
#include "common/base/format.h"
#include "common/base/text.h"

namespace cgreap {

namespace {

constexpr std::string_view kKillTaskFailed = "Kill task failed";

// sinfo prints the node once for each partition. Text that differs from line to line is one value of several lines.
std::string_view without_repeats(std::string_view text) {
    const auto lines = split(text, "\n");
    const bool repeats = !lines.empty() && std::ranges::count(lines, lines.front()) == std::ssize(lines);
    return trim(repeats ? lines.front() : text);
}

std::string run_sinfo(const Controller& controller, const std::string& node, const char* format) {
    return controller.run({"sinfo", "--all", "--local", "-hN", "--nodes=" + node, format});
}

}  // namespace

bool NodeState::is_in_service() const {
    // The last two hide whether the node is also drained.
    return std::ranges::none_of(split("drain down fail inval reboot"),
                                [&](auto word) { return state.starts_with(word); });
}

// The star says that the node is not responding. Any other sign says that something is planned.
bool NodeState::is_only_drained() const { return list_has("drained,draining,drained*,draining*", state); }

NodeState parse_node_state(std::string_view text) {
    const auto [state, reason] = split_once(without_repeats(text), '|');
    if (state.empty() || reason.empty()) throw Error("sinfo does not know this node; see NodeName");
    return {std::string(state), std::string(reason)};
}

std::string_view without_controllers_notes(std::string_view reason) {
    constexpr std::string_view kSeparator = " : ";
    constexpr std::string_view kNotes =
        "Not responding,reboot issued,reboot complete,reboot timed out,ResumeTimeout reached";
    for (auto last = reason.rfind(kSeparator); last != std::string_view::npos; last = reason.rfind(kSeparator)) {
        if (!list_has(kNotes, reason.substr(last + kSeparator.size()))) break;
        reason = reason.substr(0, last);
    }
    return reason;
}

bool is_kill_task_failed(std::string_view reason) {
    reason = without_controllers_notes(reason);
    if (reason == kKillTaskFailed) return true;
    const auto job = job_in_reason(reason);
    if (!job || !reason.ends_with(')')) return false;
    const std::string start = fmt::format("{} (JobId={} StepId=", kKillTaskFailed, *job);
    if (!reason.starts_with(start)) return false;
    const auto step = reason.substr(start.size(), reason.size() - start.size() - 1);
    return std::ranges::none_of(step, [](char letter) { return letter == ' ' || letter == ')' || letter == '\n'; });
}

std::optional<JobId> job_in_reason(std::string_view reason) {
    const std::string start = fmt::format("{} (JobId=", kKillTaskFailed);
    if (!reason.starts_with(start)) return std::nullopt;
    return parse_number<JobId>(split_once(reason.substr(start.size()), ' ').first);
}

NodeState ask_node_state(const Controller& controller, const std::string& node) {
    return parse_node_state(run_sinfo(controller, node, "--format=%T|%E"));
}

std::optional<Time> ask_time_of_reason(const Controller& controller, const std::string& node) {
    return parse_epoch_seconds(without_repeats(run_sinfo(controller, node, "--format=%H")));
}

std::string ask_node_comment(const Controller& controller, const std::string& node) {
    const std::string shown = run_sinfo(controller, node, "--Format=Comment:1024");
    const auto comment = without_repeats(shown);
    return comment == "(null)" ? "" : std::string(comment);
}

void drain_node(const Controller& controller, const std::string& node, std::string_view reason) {
    controller.run({"scontrol", "update", "NodeName=" + node, "State=DRAIN", fmt::format("Reason={}", reason)});
}

// RESUME would also bring back a node that is down.
void undrain_node(const Controller& controller, const std::string& node) {
    controller.run({"scontrol", "update", "NodeName=" + node, "State=UNDRAIN"});
}

void set_node_comment(const Controller& controller, const std::string& node, std::string_view comment) {
    controller.run({"scontrol", "update", "NodeName=" + node, fmt::format("Comment={}", comment)});
}

}  // namespace cgreap
