// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <sys/types.h>

#include "common/sys/fd.h"

namespace cgreap {

// Locks on one byte of a file. They end with the last copy of the descriptor, so a crash leaves nothing stale,
// and unlike an flock they can be tested without being taken.

// The type is F_RDLCK, F_WRLCK or F_UNLCK. False if another descriptor's lock is in the way.
bool set_record_lock(const Fd& file, short type, off_t byte = 0);

// Whether another descriptor has a lock there.
bool is_record_locked(const Fd& file, off_t byte = 0);

}  // namespace cgreap
