// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/sys/record_lock.h"

#include <fcntl.h>

namespace cgreap {
namespace {

// F_OFD_GETLK and F_OFD_SETLK, which the headers of glibc 2.17 lack.
constexpr int kGetLockOfDescriptor = 36;
constexpr int kSetLockOfDescriptor = 37;

struct flock one_byte(short type, off_t byte) {
    struct flock lock {};
    lock.l_type = type;
    lock.l_start = byte;
    lock.l_len = 1;
    return lock;
}

}  // namespace

bool set_record_lock(const Fd& file, short type, off_t byte) {
    auto lock = one_byte(type, byte);
    return ::fcntl(file.get(), kSetLockOfDescriptor, &lock) == 0;
}

bool is_record_locked(const Fd& file, off_t byte) {
    auto lock = one_byte(F_WRLCK, byte);
    return file && ::fcntl(file.get(), kGetLockOfDescriptor, &lock) == 0 && lock.l_type != F_UNLCK;
}

}  // namespace cgreap
