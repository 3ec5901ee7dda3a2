// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/state/locks.h"

#include <fcntl.h>

namespace cgreap {
namespace {

Fd open_lock_file(const Store& state, const std::string& name, int access) {
    Fd file = value_unless_failed([&] { return state.create().open_file(name, access | O_CREAT); }).value_or(Fd());
    file.keep_from_children();
    return file;
}

}  // namespace

bool Claims::try_with_claim(const std::function<void()>& work, off_t byte) {
    if (!file_) file_ = open_lock_file(state_, name_of(lock_), O_RDWR);
    if (*file_ && !lock_byte(*file_, F_WRLCK, byte)) return false;
    const auto give_up = [byte](const Fd* file) { lock_byte(*file, F_UNLCK, byte); };
    const std::unique_ptr<const Fd, decltype(give_up)> claim(&*file_, give_up);
    work();
    return true;
}

std::optional<Fd> wait_for_turn(const Store& state, StateFile<Lock> lock, Duration longest, const FileKey& key) {
    Fd file = open_lock_file(state, name_of(lock, key), O_RDONLY);
    if (file && !try_lock_until(file, Deadline(longest))) return std::nullopt;
    return file;
}

}  // namespace cgreap
