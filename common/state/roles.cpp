// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/state/roles.h"

#include <fcntl.h>

#include <cerrno>

#include "common/base/error.h"
#include "common/base/format.h"

namespace cgreap {
namespace {

constexpr const char* kSlurmdLock = "slurmd.lock";

struct flock whole_file(short type) {
    struct flock lock {};
    lock.l_type = type;
    return lock;
}

}  // namespace

// Shared, since two slurmd overlap during a reconfigure. An OFD lock, since it has to survive slurmd's
// daemonizing, and can be tested without being taken.
Fd announce_plugin_in_slurmd(const Dir& dir) {
    Fd file = dir.open_file(kSlurmdLock, O_RDONLY | O_CREAT);
    auto lock = whole_file(F_RDLCK);
    if (::fcntl(file.get(), F_OFD_SETLK, &lock) != 0) throw SystemError(errno, "lock", dir.path_of(kSlurmdLock));
    return file;
}

bool slurmd_has_plugin(const StateDir& state) {
    const auto is_announced_in = [](const std::optional<Dir>& dir) {
        const Fd file = dir ? dir->open_file(kSlurmdLock, O_RDONLY) : Fd();
        auto lock = whole_file(F_WRLCK);
        return file && ::fcntl(file.get(), F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
    };
    return is_announced_in(state.find_if_usable()) || is_announced_in(state.find_parent_if_usable());
}

// A POSIX lock: a child that is stuck in a reclaim must not keep its parent's seat.
Fd take_seat(const StateDir& state, int seat) {
    Fd file = state.create().open_file(fmt::format("seat{}.lock", seat), O_WRONLY | O_CREAT);
    auto lock = whole_file(F_WRLCK);
    return ::fcntl(file.get(), F_SETLK, &lock) == 0 ? std::move(file) : Fd();
}

bool is_due(const StateDir& state, const std::string& chore, Duration interval) {
    const std::string stamp = chore + ".stamp";
    const auto is_old = [&](const Dir& dir) {
        const auto status = dir.status_of(stamp);
        return !status || std::chrono::abs(wall_clock() - modified_at(*status)) >= interval;
    };
    const Dir dir = state.create();
    if (!is_old(dir)) return false;
    const Dir locked = lock_briefly(dir);
    return is_old(locked) && replace_file(locked, stamp, "");
}

}  // namespace cgreap
