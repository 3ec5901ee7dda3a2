// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/state/claims.h"

#include <fcntl.h>

namespace cgreap {
namespace {

// F_OFD_GETLK and F_OFD_SETLK, which the headers of glibc 2.17 lack.
constexpr int kGetLockOfDescriptor = 36;
constexpr int kSetLockOfDescriptor = 37;

using ByteLock = struct flock;

}  // namespace

bool lock_byte(const Fd& file, short type, off_t byte, ClaimBy by) {
    ByteLock lock{.l_type = type, .l_start = byte, .l_len = 1};
    return ::fcntl(file.get(), by == ClaimBy::descriptor ? kSetLockOfDescriptor : F_SETLK, &lock) == 0;
}

void share_claim(const Store& state, StateFile<Lock> lock, ClaimBy by, off_t byte) {
    const Dir dir = state.create();
    Fd file = dir.open_file(name_of(lock), O_RDONLY | O_CREAT);
    if (!lock_byte(file, F_RDLCK, byte, by)) throw SystemError(errno, "lock", dir.path_of(lock.ending));
    file.release();
}

std::optional<Pid> holder_of_claim(const Store& state, StateFile<Lock> lock, off_t byte) {
    const auto dir = state.find_if_usable();
    const Fd file = dir ? dir->open_file(name_of(lock), O_RDONLY) : Fd();
    ByteLock held{.l_type = F_WRLCK, .l_start = byte, .l_len = 1};
    const bool is_held = file && ::fcntl(file.get(), kGetLockOfDescriptor, &held) == 0 && held.l_type != F_UNLCK;
    return is_held ? std::optional(Pid{held.l_pid}) : std::nullopt;
}

}  // namespace cgreap
