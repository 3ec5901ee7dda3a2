// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <cerrno>
#include <thread>

#include "common/base/clock.h"
#include "common/base/error.h"

namespace cgreap {

// slurmstepd is charged to its job. Just after an OOM kill the job is so full that even a read can fail, until the
// kernel has freed what the killed processes had.
template <class Work>
auto retry_on_shortage(Deadline deadline, const Work& work) {
    while (true) {
        try {
            return work();
        } catch (const SystemError& error) {
            if (error.code() != ENOMEM || deadline.passed()) throw;
        }
        std::this_thread::sleep_for(20ms);
    }
}

}  // namespace cgreap
