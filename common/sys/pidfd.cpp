// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/sys/pidfd.h"

#include <fcntl.h>
#include <sys/syscall.h>

#include <cerrno>

#include "common/base/format.h"

namespace cgreap {
namespace {

// These numbers are the same on every architecture, and older headers lack them.
constexpr long kPidfdSendSignal = 424;
constexpr long kPidfdOpen = 434;
constexpr long kPidfdGetFd = 438;

}  // namespace

Fd pin_process(Pid pid) { return Fd(::open(fmt::format("/proc/{}", pid).c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)); }

int signal_pinned(const Fd& pinned, int signal) {
    return ::syscall(kPidfdSendSignal, pinned.get(), signal, nullptr, 0) == 0 ? 0 : errno;
}

bool can_signal_pinned() {
    constexpr int kNoSignal = 0;
    return signal_pinned(pin_process(Pid{::getpid()}), kNoSignal) == 0;
}

Fd open_pidfd(Pid pid) { return Fd(static_cast<int>(::syscall(kPidfdOpen, raw(pid), 0))); }

Fd copy_descriptor(const Fd& pidfd, int number) {
    return Fd(static_cast<int>(::syscall(kPidfdGetFd, pidfd.get(), number, 0)));
}

}  // namespace cgreap
