// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <set>

#include "common/base/ids.h"

namespace cgreap {

// Whose rights to files this process has, until the object ends. For a child process, which loses its groups.
// The real and effective user stay root, so no user can signal or trace it.
class FileRights {
public:
    FileRights(Gid gid, const std::set<Gid>& other_groups);
    FileRights(const FileRights&) = delete;
    FileRights& operator=(const FileRights&) = delete;
    ~FileRights();

    void become(Uid uid);

private:
    Uid current_ = kRoot;
};

}  // namespace cgreap
