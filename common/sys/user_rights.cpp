// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/sys/user_rights.h"

#include <grp.h>
#include <sys/fsuid.h>

#include <cerrno>

#include "common/base/error.h"

namespace cgreap {
namespace {

// These calls report no failure, but each returns the id that was in force before it.
bool access_files_as(Uid uid, Gid gid) {
    ::setfsgid(raw(gid));
    ::setfsuid(raw(uid));
    return static_cast<Uid>(::setfsuid(raw(uid))) == uid;
}

void require_access_as(Uid uid, Gid gid) {
    if (!access_files_as(uid, gid)) throw SystemError(EPERM, "take the rights of uid", to_string(uid));
}

}  // namespace

UserRights::UserRights(Uid uid, Gid gid) : uid_(uid), gid_(gid) {
    if (::setgroups(0, nullptr) != 0) throw SystemError(errno, "leave", "root's groups");
    require_access_as(uid_, gid_);
}

UserRights::~UserRights() { access_files_as(kRoot, Gid{}); }

void UserRights::as_root(const std::function<void()>& work) const {
    require_access_as(kRoot, Gid{});
    try {
        work();
    } catch (...) {
        require_access_as(uid_, gid_);
        throw;
    }
    require_access_as(uid_, gid_);
}

}  // namespace cgreap
