// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/base/ids.h"
#include "common/sys/fd.h"

namespace cgreap {

// A handle for signals, which stays with its process even if the pid is reused. It is a descriptor of /proc/PID,
// because EL8 can signal through that and has no pidfd_open. It is invalid, with errno set, if the process is gone.
Fd pin_process(Pid pid);

// Returns 0 or errno.
int signal_pinned(const Fd& pinned, int signal);

// Linux can from 5.1 on, and EL8 from 8.6 on.
bool can_signal_pinned();

// A handle that can be polled for the exit. It is invalid if the process is gone or the kernel has no pidfd_open.
Fd open_pidfd(Pid pid);

// A copy of one of the process's descriptors. It is invalid before Linux 5.6.
Fd copy_descriptor(const Fd& pidfd, int number);

}  // namespace cgreap
