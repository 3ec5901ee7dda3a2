// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/node/node.h"

namespace cgreap {

// When the user last had a job end here. It is stored in UID.user.
std::optional<Timestamp> last_job_end(const Node& node, Uid uid);
std::optional<Timestamp> last_end_of_any_job(const Node& node);

// Notes a job's end before its mark is written, so that the follower never finds the user without a job or an end.
void note_place_in_stream(Node& node, const Job& job, EndedMark& mark);

}  // namespace cgreap
