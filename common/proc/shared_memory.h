// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <string>
#include <vector>

#include "common/base/bytes.h"
#include "common/base/ids.h"

namespace cgreap {

struct SharedMemory {
    std::string name;  // a path, or "SysV segment ID"
    Bytes size;
};

// A user's segments in the text of /proc/sysvipc/shm.
std::vector<SharedMemory> parse_sysv_segments(std::string_view text, Uid owner);

// A user's files in /dev/shm and SysV segments, the largest first. The kernel does not say who is charged for which.
std::vector<SharedMemory> shared_memory_of(Uid owner);

}  // namespace cgreap
