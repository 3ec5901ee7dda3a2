// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/leftovers/user_store.h"
#include "common/proc/mounts.h"

namespace cgreap {

struct FuseMount {
    int id = 0;
    std::string point;
    Time made;
    bool is_dead = false;  // its server is gone
};

// The FUSE mounts that the user has made in one of the periods. The deepest come first.
std::vector<FuseMount> find_fuse_mounts(Uid uid, std::span<const Period> periods,
                                        const std::function<bool(const Mount&)>& is_wanted);

// False if it is gone, or if another mount lies below it. It can block, so call it in a child.
bool unmount(const FuseMount& mount);

}  // namespace cgreap
