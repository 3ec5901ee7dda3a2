// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/reap/outcome_queue.h"
#include "epilog/render/json.h"

namespace cgreap {

// One sentence for a person, in printable ASCII.
std::string notice_summary(const Notice& notice);

Json json_of(const Notice& notice);

}  // namespace cgreap
