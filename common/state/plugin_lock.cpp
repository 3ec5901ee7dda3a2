// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/state/plugin_lock.h"

#include <fcntl.h>

#include "common/base/error.h"
#include "common/sys/record_lock.h"

namespace cgreap {
namespace {

constexpr const char* kSlurmdLock = "slurmd.lock";

bool is_announced_in(const std::optional<Dir>& dir) {
    return dir && is_record_locked(dir->open_file(kSlurmdLock, O_RDONLY));
}

}  // namespace

// The lock is shared, because two slurmd overlap during a reconfigure.
Fd announce_plugin_in_slurmd(const Dir& dir) {
    Fd file = dir.open_file(kSlurmdLock, O_RDONLY | O_CREAT);
    if (!set_record_lock(file, F_RDLCK)) throw SystemError(errno, "lock", dir.path_of(kSlurmdLock));
    return file;
}

bool slurmd_has_plugin(const StateDir& state) {
    return is_announced_in(state.find_if_usable()) || is_announced_in(state.find_parent_if_usable());
}

}  // namespace cgreap
