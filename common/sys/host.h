// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <string>

namespace cgreap {

// Empty if it is not set.
std::string environment_value(const char* name);

// Differs after each boot.
const std::string& boot_id();

std::string full_host_name();
std::string short_host_name();

// Makes Ctrl-Z do nothing, for a process that takes locks on which others wait without a timeout.
void refuse_suspension();

}  // namespace cgreap
