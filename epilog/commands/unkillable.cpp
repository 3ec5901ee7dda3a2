// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/cleanup/follower.h"
#include "common/drain/drain.h"
#include "common/sys/program.h"
#include "epilog/options.h"

namespace cgreap {
namespace {

// Beyond ControllerTimeout, for the wait for another process that is changing the node's state.
constexpr Duration kTimeToStoreNote = 6s;

void note_state_and_leave(const Invocation& invocation, Handover& handover) {
    // A wrong setting must not cost an admin's reason.
    const Config config = load_usable_config(invocation);
    if (config.settings.dry_run) return;
    handover.wait_at_most(config.settings.controller_timeout + kTimeToStoreNote);
    bool is_noted = false;
    try {
        // slurmstepd starts this program inside the job's mount namespace and cgroup.
        if (config.slurm.has_job_namespaces()) leave_mount_namespace();
        Node node(config);
        node.layout().move_self_to_top();
        note_state_before_slurms_drain(node);
        is_noted = true;
        handover.release();
        hand_over_to_follower(node);
    } catch (const Error& error) {
        open_log(config).error("unkillable: {}", error.what());
        // The node may be drained already, so it has to stay drained.
        if (!is_noted) note_earlier_drain(config, std::nullopt);
    }
}

int run_unkillable(const Options& options) {
    hand_over([&](Handover& handover) { note_state_and_leave(options.invocation, handover); });
    return kAllWell;
}

}  // namespace

const Command kUnkillableCommand{
    .name = "cgreap-unkillable",
    .help = R"(Usage: cgreap-unkillable
Notes whether the node is drained already, just before Slurm drains it with "Kill task failed".
Such a node then gets its earlier reason back, and Resume leaves it drained.
For UnkillableStepProgram= in slurm.conf, or a line in a site's own program.
It returns within ControllerTimeout and six seconds, and always exits with 0.
)",
    .failure_status = kAllWell,
    .run = run_unkillable,
};

}  // namespace cgreap
