// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/state/locks.h"

#include <fcntl.h>

#include <memory>

#include "common/base/error.h"

namespace cgreap {

namespace {

// F_OFD_GETLK and F_OFD_SETLK, which the headers of glibc 2.17 lack.
constexpr int kGetLockOfDescriptor = 36;
constexpr int kSetLockOfDescriptor = 37;

// The type is F_RDLCK, F_WRLCK or F_UNLCK. False if another descriptor's lock is in the way.
bool lock_byte(const Fd& file, short type, off_t byte) {
    struct flock lock {
        .l_type = type, .l_start = byte, .l_len = 1
    };
    return ::fcntl(file.get(), kSetLockOfDescriptor, &lock) == 0;
}

Fd open_lock_file(const StateDir& state, const std::string& name, int access) {
    Fd file = value_unless_failed([&] { return state.create().open_file(name, access | O_CREAT); }).value_or(Fd());
    file.keep_from_children();
    return file;
}

}  // namespace

bool Claims::try_with_claim(const std::function<void()>& work, off_t byte) {
    if (!file_) file_ = open_lock_file(state_, file_name_, O_RDWR);
    if (*file_ && !lock_byte(*file_, F_WRLCK, byte)) return false;
    const auto give_up = [byte](const Fd* file) { lock_byte(*file, F_UNLCK, byte); };
    const std::unique_ptr<const Fd, decltype(give_up)> claim(&*file_, give_up);
    work();
    return true;
}

bool Claims::is_claimed(off_t byte) const { return has_claim(state_.find_if_usable(), file_name_, byte); }

Fd share_claim(const Dir& dir, const char* file_name) {
    Fd file = dir.open_file(file_name, O_RDONLY | O_CREAT);
    if (!lock_byte(file, F_RDLCK, 0)) throw SystemError(errno, "lock", dir.path_of(file_name));
    return file;
}

bool has_claim(const std::optional<Dir>& dir, const char* file_name, off_t byte) {
    const Fd file = dir ? dir->open_file(file_name, O_RDONLY) : Fd();
    struct flock lock {
        .l_type = F_WRLCK, .l_start = byte, .l_len = 1
    };
    return file && ::fcntl(file.get(), kGetLockOfDescriptor, &lock) == 0 && lock.l_type != F_UNLCK;
}

std::optional<Fd> wait_for_turn(const StateDir& state, const std::string& file_name, Duration longest) {
    Fd file = open_lock_file(state, file_name, O_RDONLY);
    if (file && !try_lock_until(file, Deadline(longest))) return std::nullopt;
    return file;
}

}  // namespace cgreap
