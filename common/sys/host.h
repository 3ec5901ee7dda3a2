// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <string>

#include "common/base/bytes.h"

namespace cgreap {

// Empty if it is not set.
std::string environment_value(const char* name);

// Differs after each boot.
const std::string& boot_id();

// Threads count as CPUs.
unsigned count_cpus();

// Cores, not their threads.
std::size_t count_cores();

Bytes page_size();

std::string full_host_name();
std::string short_host_name();

// Joins init's mount namespace. A process in a job's own would keep the job's private /tmp and /dev/shm alive.
void leave_mount_namespace();

// For a child process. Gives it the lowest share of the CPU.
void yield_cpu_to_jobs();

// Makes Ctrl-Z do nothing, for a process that takes locks on which others wait without a timeout.
void refuse_suspension();

}  // namespace cgreap
