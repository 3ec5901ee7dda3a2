// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <string>

#include "common/base/ids.h"

namespace cgreap {

// Empty if it is not set.
std::string environment_value(const char* name);

std::string short_host_name();

// Makes Ctrl-Z do nothing, for a process that takes locks on which others wait without a timeout.
void refuse_suspension();

// The user's name, or the number if there is none. This may wait for LDAP.
std::string user_name(Uid uid);

}  // namespace cgreap
