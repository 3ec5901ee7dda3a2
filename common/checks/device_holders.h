// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/node/finding.h"
#include "common/node/local_node.h"

namespace cgreap {

// What is known of a process outside every job, and of one GRES device that it has open.
struct HolderFacts {
    bool is_system_account = false;
    bool has_listed_name = false;  // DeviceDaemons has its command, which anyone can take
    bool was_left_by_job = false;  // it began during a job that had the device, and that job has ended
    bool user_has_job = false;
    bool user_has_device = false;
    bool another_user_has_device = false;
    bool user_may_have_device = false;  // it is unknown which devices one of that user's jobs has
};

Severity judge_device_holder(const HolderFacts& facts);

// Processes outside every job that have a GRES device open. Reads /proc, and so can block.
std::vector<Finding> find_device_holders(LocalNode& node);

}  // namespace cgreap
