// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/base/ids.h"
#include "common/sys/fd.h"

namespace cgreap {

// A handle on a process that stays with it even if its pid is reused.
// It is invalid, with errno set, if the process is gone or the kernel is older than Linux 5.3.
Fd open_pidfd(Pid pid);

// A copy of one of the process's descriptors. It is invalid before Linux 5.6.
Fd copy_descriptor(const Fd& pidfd, int number);

// Signals through the handle, or by the pid where there is no handle.
void signal_process(Pid pid, const Fd& pidfd, int signal);

}  // namespace cgreap
