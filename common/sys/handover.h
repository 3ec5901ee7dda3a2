// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <functional>

#include "common/sys/fd.h"

namespace cgreap {

// The worker's end of the pipe on which the epilog's foreground, and with it Slurm, waits.
class Foreground {
public:
    explicit Foreground(Fd pipe) : pipe_(std::move(pipe)) { pipe_.keep_from_children(); }

    const Fd& pipe() const { return pipe_; }

    // Replaces the foreground's deadline.
    void wait_at_most(Duration from_now);
    void release() { pipe_ = Fd(); }
    // Tells the foreground the errno with which the worker could not be started.
    void fail(int code);

private:
    Fd pipe_;
};

// Starts `worker` in a session of its own, and returns when it lets go, dies or runs out of time.
// The caller only forks and polls, so nothing that the worker meets can block it.
// Returns 0, or what the worker gave to fail().
int hand_over(const std::function<void(Foreground&)>& worker);

}  // namespace cgreap
