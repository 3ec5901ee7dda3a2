// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <map>

#include "common/sys/values.h"

namespace cgreap {

// Empty if it is not set.
std::string environment_value(const char* name);

// Differs after each boot.
const std::string& boot_id();

// Threads count as CPUs.
unsigned count_cpus();

Bytes page_size();

// "MAJOR:MINOR"
dev_t parse_device_number(std::string_view text, int base);

// The character devices that the globs name.
std::map<dev_t, std::string> devices_matching(const std::vector<std::string>& patterns);

// A file below /proc/PID. Empty if the process is gone or the kernel withholds it.
std::string read_proc_file(Pid pid, std::string_view name);

Pid own_pid();

}  // namespace cgreap
