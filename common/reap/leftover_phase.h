// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/reap/pass.h"

namespace cgreap {

// What the phase would remove and kill, given that the job's own tasks would be killed first. Changes nothing.
void plan_leftovers(Pass& pass);

}  // namespace cgreap
