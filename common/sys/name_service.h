// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <string>
#include <vector>

#include "common/base/ids.h"

namespace cgreap {

// LDAP and DNS can hang, so each question goes to a child process that has two seconds to answer.
// After one has gone unanswered, no more are asked for a minute.

// The user's name, or the number if the name service gives none.
std::string user_name(Uid uid);

// The other names under which this host is known.
std::vector<std::string> host_aliases();

}  // namespace cgreap
