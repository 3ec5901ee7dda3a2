// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/jobs/node.h"

namespace cgreap {

// Whether nothing of this user's may be removed or killed. The name is looked up if it is empty and is needed.
bool is_user_spared(const Node& node, Uid uid, const std::string& known_name);

// Whether the user may have a job on the node besides this one. A job whose user is unknown counts.
bool has_other_job(Node& node, Uid uid, std::optional<JobId> job);

}  // namespace cgreap
