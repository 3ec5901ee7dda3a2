// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <optional>

#include "common/base/clock.h"
#include "common/cgroup/memory.h"
#include "common/leftovers/user_ids.h"
#include "common/outcome/leftover.h"
#include "common/proc/page_owners.h"

namespace cgreap {

// The user's files on every tmpfs, and SysV segments, that are charged to the cgroups, the largest first.
// It stops once it has found all the shared memory in `usage`. Without cgroups it is all that the user has.
// It looks from a child process, for five seconds at most unless it is given less.
LeftoverList find_shared_memory(const UserIds& ids, const std::optional<std::set<CgroupId>>& cgroups,
                                const MemoryUsage& usage = {}, Duration longest = 5s);

// The list without what has gone since. Those that it only counts are taken to stay while any named file does.
LeftoverList still_there(LeftoverList list);

}  // namespace cgreap
