// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/sys/file_rights.h"

#include <grp.h>
#include <sys/fsuid.h>

#include <cerrno>
#include <vector>

#include "common/base/error.h"

namespace cgreap {

FileRights::FileRights(Gid gid, const std::set<Gid>& other_groups) {
    std::vector<gid_t> groups;
    groups.reserve(other_groups.size());
    for (const Gid group : other_groups) groups.push_back(raw(group));
    if (::setgroups(groups.size(), groups.data()) != 0) throw SystemError(errno, "leave", "root's groups");
    ::setfsgid(raw(gid));
}

FileRights::~FileRights() {
    ::setfsuid(raw(kRoot));
    ::setfsgid(0);
}

void FileRights::become(Uid uid) {
    if (uid == current_) return;
    // The call reports no failure, but it returns the id that was in force before it.
    ::setfsuid(raw(uid));
    if (static_cast<Uid>(::setfsuid(raw(uid))) != uid)
        throw SystemError(EPERM, "take the rights of uid", to_string(uid));
    current_ = uid;
}

}  // namespace cgreap
