// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <set>

#include "common/base/clock.h"
#include "common/proc/process.h"
#include "common/slurm/gres_devices.h"

namespace cgreap {

// What tells a dead job's processes from its user's others.
struct JobTraces {
    JobId job{};
    Uid uid{};
    // From boot.
    Duration began{};
    Duration ended{};
    std::optional<Pid> session;
    std::set<dev_t> devices;  // those that no other job has
};

struct Stray {
    Process process;
    Duration started{};
    bool is_proven = false;
};

// The user's processes that are outside every job. No process can hold this up for long.
std::vector<Stray> find_strays(const JobTraces& traces);

// Sends SIGKILL through a pidfd. False if the process is gone or has joined a job, or the kernel has no pidfd.
bool kill_stray(const Stray& stray);

struct DeviceHolder {
    Stray stray;
    dev_t device = 0;
};

// Anybody's processes outside every job that began in the run and hold one of its devices, such as a container that a
// daemon has started. Those in DeviceDaemons are left out.
std::vector<DeviceHolder> find_holders_of(const JobTraces& traces, std::string_view device_daemons);

}  // namespace cgreap
