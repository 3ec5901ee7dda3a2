// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <sys/types.h>

#include <map>
#include <string>

namespace cgreap {

// Each block device that is suspended or lies on top of one that is, with the name that dmsetup has for the latter.
std::map<dev_t, std::string> find_suspended_devices();

}  // namespace cgreap
