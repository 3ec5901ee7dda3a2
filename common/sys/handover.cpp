// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/sys/handover.h"

#include <poll.h>

#include <csignal>

#include "common/sys/child.h"

namespace cgreap {
namespace {

// The worker names the real deadline once it has read the settings, which may be on a dead mount.
constexpr Duration kWaitForSettings = 3s;

// Milliseconds to wait, or a negated errno. The foreground may be gone, and then nobody needs to know.
void send_to_foreground(const Fd& pipe, Duration::rep number) {
    if (pipe) write_all(pipe.get(), {reinterpret_cast<const char*>(&number), sizeof number});
}

}  // namespace

void Foreground::wait_at_most(Duration from_now) {
    if (from_now <= 0ms) release();
    send_to_foreground(pipe_, from_now.count());
}

void Foreground::fail(int code) { send_to_foreground(pipe_, -code); }

int hand_over(const std::function<void(Foreground&)>& worker) {
    open_missing_standard_streams();
    Pipe pipe = make_pipe();
    fork_child([&] {
        // slurmd kills the epilog's process group when the epilog exits.
        ::setsid();
        (void)std::signal(SIGPIPE, SIG_IGN);
        (void)std::signal(SIGCHLD, SIG_DFL);
        sigset_t none;
        sigemptyset(&none);
        sigprocmask(SIG_SETMASK, &none, nullptr);
        pipe.read_end = Fd();
        close_all_but(pipe.write_end);
        Foreground foreground(std::move(pipe.write_end));
        worker(foreground);
    });
    pipe.write_end = Fd();

    Deadline deadline(kWaitForSettings);
    Duration::rep count = 0;
    while (wait_for(pipe.read_end, POLLIN, deadline) && ::read(pipe.read_end.get(), &count, sizeof count) > 0) {
        if (count < 0) return static_cast<int>(-count);
        deadline = Deadline(Duration(count));
    }
    return 0;
}

}  // namespace cgreap
