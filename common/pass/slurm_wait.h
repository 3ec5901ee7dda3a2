// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/node/node.h"
#include "common/sys/handover.h"

namespace cgreap {

// Slurm's wait for the epilog. It lasts until nothing of the job is left but its memory, and then for as long as the
// settings give to the reclaim.
class SlurmWait {
public:
    SlurmWait(Node& node, Foreground& foreground, Timestamp epilog_began);

    // The longest that Slurm can be made to wait for the reclaim.
    Duration time_for_reclaim() const;

    // Only the first call counts.
    void wait_only_for_reclaim();
    bool waits_for_reclaim() const;

    // Lets Slurm go on, now that the reclaim is done.
    void end_after_reclaim();

    // Lets Slurm go on, whatever is left to do.
    void end();
    bool has_gone_on_before_reclaim() const { return !has_ended_in_time_ && !waits_for_reclaim(); }

private:
    Node& node_;
    Foreground& foreground_;
    Timestamp began_;
    std::optional<Timestamp> reclaim_deadline_;
    bool has_ended_in_time_ = false;
};

}  // namespace cgreap
