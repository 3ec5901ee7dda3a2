// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <functional>

#include "common/base/ids.h"

namespace cgreap {

// While this lives, the process has only that user's rights to files. For a child process, which loses its groups.
// The real and effective user stay root, so the user can neither signal nor trace it.
class UserRights {
public:
    UserRights(Uid uid, Gid gid);
    UserRights(const UserRights&) = delete;
    UserRights& operator=(const UserRights&) = delete;
    ~UserRights();

    // Has root's rights for the length of the call.
    void as_root(const std::function<void()>& work) const;

private:
    Uid uid_;
    Gid gid_;
};

}  // namespace cgreap
