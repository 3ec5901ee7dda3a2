// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/state/store.h"

namespace cgreap {

// cgreap's own locks are files in StateDir, because any user can lock a cgroup. They end with their process, so a
// crash leaves nothing stale. A claim is a lock on one byte of such a file, which others can test without taking it.

// Children inherit a claim by descriptor. One by process is that process's alone, and others can see its pid.
enum class ClaimBy { descriptor, process };

// The type is F_RDLCK, F_WRLCK or F_UNLCK. False if another's lock is in the way.
bool lock_byte(const Fd& file, short type, off_t byte, ClaimBy by = ClaimBy::descriptor);

// Takes a claim that several processes can have at once, and keeps it until this process ends.
void share_claim(const Store& state, StateFile<Lock> lock, ClaimBy by, off_t byte = 0);

// Nothing if nobody has the claim.
std::optional<Pid> holder_of_claim(const Store& state, StateFile<Lock> lock, off_t byte = 0);

inline bool slurmd_has_plugin(const Store& state) {
    return holder_of_claim(state, kSlurmdLock) || holder_of_claim(state.of_host(), kSlurmdLock);
}

}  // namespace cgreap
