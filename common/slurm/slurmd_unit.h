// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/base/clock.h"

namespace cgreap {

inline constexpr const char* kDelegateAdvice =
    "run systemctl edit slurmd, add Delegate=yes under [Service], and restart slurmd";

// True only if systemd says in time that it has slurmd.service, and that the unit lacks Delegate=yes.
bool slurmd_lacks_delegation(Duration limit);

}  // namespace cgreap
