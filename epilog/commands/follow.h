// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/settings/config.h"

namespace cgreap {

// `cgreap sweep --follow`
void run_follower(const Invocation& invocation);

}  // namespace cgreap
