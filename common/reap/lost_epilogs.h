// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/node/node.h"

namespace cgreap {

// Whether a job that has no slurmstepd may just be between two steps, so that it is not worth a request.
bool may_be_between_steps(const Job& job);

// Without PrologFlags=Contain, a job whose epilog never came can look just like an allocation between two steps.
// A healthy node must not keep asking the controller, so such a job is in doubt only after an hour without a step.
inline bool may_have_lost_epilog(const JobFiles& files) {
    return files.record && age_of(files.modified) >= kLostEpilogAge;
}

// True for one caller in each hour, which then asks about those jobs. Also drops state that is of no more use.
bool begin_lost_epilog_search(Node& node);

}  // namespace cgreap
