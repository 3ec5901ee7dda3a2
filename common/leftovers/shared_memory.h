// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <optional>

#include "common/proc/page_owners.h"
#include "common/state/leftovers.h"
#include "common/sys/file_status.h"

namespace cgreap {

// Who is charged for a file on tmpfs. Nothing if another file has taken its name.
BytesByCgroup charges_of_file(const Dir& folder, const std::string& name, const FileStatus& file,
                              const PageOwners& owners);

// The user's files on every tmpfs, and SysV segments, that are charged to the cgroups, the largest first.
// Without cgroups it is all that the user has. It looks from a child process, for five seconds at most.
LeftoverList find_shared_memory(Uid uid, const std::optional<std::set<CgroupId>>& cgroups);

// The list without what has gone since. Those that it only counts are taken to stay while any named file does.
LeftoverList still_there(LeftoverList list);

}  // namespace cgreap
