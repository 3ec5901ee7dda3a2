// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/state/follower_lock.h"

#include <fcntl.h>

#include "common/sys/record_lock.h"

namespace cgreap {
namespace {

constexpr const char* kFollowerLock = "follower.lock";

}  // namespace

void request_follower(const StateDir& state) { state.create().open_file(kFollowerRequest, O_WRONLY | O_CREAT); }

bool is_follower_running(const StateDir& state) {
    const auto dir = state.find_if_usable();
    return dir && is_record_locked(dir->open_file(kFollowerLock, O_RDONLY));
}

void remove_follower_request(const StateDir& state) {
    if (const auto dir = state.find_if_usable()) dir->remove_file(kFollowerRequest);
}

bool has_follower_request(const StateDir& state) {
    const auto dir = state.find_if_usable();
    return dir && !dir->read_only() && dir->has(kFollowerRequest);
}

Fd try_lock_follower(const StateDir& state) {
    Fd file = state.create().open_file(kFollowerLock, O_WRONLY | O_CREAT);
    if (!set_record_lock(file, F_WRLCK)) return {};
    file.keep_from_children();
    return file;
}

}  // namespace cgreap
