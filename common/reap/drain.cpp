// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/reap/drain.h"

#include "common/base/error.h"
#include "common/base/format.h"
#include "common/base/text.h"
#include "common/reap/progress.h"

namespace cgreap {
namespace {

// Says that no drain of ours is in force. It is lost with a reboot, which is how many stuck jobs end.
constexpr const char* kNotDrained = "not-drained.stamp";

}  // namespace

DrainAction plan_drain(bool has_stuck_job, std::string_view state_and_reason) {
    const auto [state, reason] = split_once(split_once(state_and_reason, '\n').first, '|');
    if (state.empty() || reason.empty()) throw Error("sinfo does not know this node; see NodeName");
    // A sign after the state, other than that for "not responding", says that a reboot or the like is planned.
    const bool only_drained = list_has("drained,draining,drained*,draining*", state);
    if (!has_stuck_job) return reason == kDrainReason && only_drained ? DrainAction::resume : DrainAction::none;
    const bool in_service = !state.starts_with("drain") && !state.starts_with("down") && !state.starts_with("fail");
    // Without accounting, Slurm 24.11 goes on showing the reason of a drain that was lifted.
    return in_service && (reason == "none" || reason == kDrainReason) ? DrainAction::drain : DrainAction::none;
}

bool has_stuck_job(Node& node) {
    return std::ranges::any_of(node.list_jobs(), [&](const Job& job) { return is_stuck(node, job); });
}

void update_drain(Node& node, bool stuck) {
    if (!node.settings().drain || node.settings().dry_run) return;
    const auto state = node.state().find_if_usable();
    if (!stuck && state && !state->read_only() && state->has(kNotDrained)) return;
    if (state) state->remove_file(kNotDrained);

    const Controller controller = controller_of(node.config());
    const std::string& name = node.settings().node_name;
    const std::string shown = controller.run({"sinfo", "--all", "--local", "-hN", "--nodes=" + name, "--format=%T|%E"});
    const DrainAction action = plan_drain(stuck, shown);
    if (action == DrainAction::drain) {
        controller.run(
            {"scontrol", "update", "NodeName=" + name, "State=DRAIN", fmt::format("Reason={}", kDrainReason)});
    } else if (action == DrainAction::resume) {
        // RESUME would also bring back a node that is down.
        controller.run({"scontrol", "update", "NodeName=" + name, "State=UNDRAIN"});
    }
    if (action != DrainAction::none) node.log().info(fmt::format("node={} action={}", name, action));
    const bool still_ours =
        action != DrainAction::resume && shown.starts_with("drain") && contains(shown, kDrainReason);
    if (stuck || still_ours || has_stuck_job(node)) return;
    node.try_to_store([&] { replace_file(node.state().create(), kNotDrained, ""); });
}

bool try_to_update_drain(Node& node, bool stuck) {
    try {
        update_drain(node, stuck);
        return true;
    } catch (const Error& error) {
        node.log().error(error.what());
        return false;
    }
}

}  // namespace cgreap
