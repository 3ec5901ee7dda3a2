// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/sys/pidfd.h"

#include <sys/syscall.h>

#include <csignal>

namespace cgreap {
namespace {

// These numbers are the same on every architecture, and older headers lack them.
constexpr long kPidfdSendSignal = 424;
constexpr long kPidfdOpen = 434;
constexpr long kPidfdGetFd = 438;

}  // namespace

Fd open_pidfd(Pid pid) { return Fd(static_cast<int>(::syscall(kPidfdOpen, raw(pid), 0))); }

Fd copy_descriptor(const Fd& pidfd, int number) {
    return Fd(static_cast<int>(::syscall(kPidfdGetFd, pidfd.get(), number, 0)));
}

void signal_process(Pid pid, const Fd& pidfd, int signal) {
    if (pidfd) {
        ::syscall(kPidfdSendSignal, pidfd.get(), signal, nullptr, 0);
    } else {
        ::kill(raw(pid), signal);
    }
}

}  // namespace cgreap
