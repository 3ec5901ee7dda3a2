// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/jobs/node.h"

namespace cgreap {

// A job whose epilog never came looks just like an allocation between two steps, and only the controller can tell
// them apart. A healthy node must not keep asking, so such a job is in doubt only after an hour without a step.
inline bool may_have_lost_epilog(const JobFiles& files) {
    return files.record && age_of(files.modified) >= kLostEpilogAge;
}

// True for one caller in each hour, which then asks about those jobs. Also drops state that is of no more use.
bool begin_lost_epilog_search(Node& node);

}  // namespace cgreap
