// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "common/base/bytes.h"
#include "common/base/ids.h"

namespace cgreap {

struct OomVictim {
    Pid pid{};
    std::string command;
    std::optional<Bytes> own_memory;  // without what it shared with others or had in files
};

// The last of the user's processes that an OOM killer took from a cgroup or from below it. The kernel's log says so
// from Linux 4.19 on, for up to ten kills in five seconds.
std::optional<OomVictim> find_oom_victim(std::string_view kernel_log, std::string_view cgroup, Uid uid);

// The lines of /dev/kmsg that tell of OOM kills.
std::string read_kernel_log_of_kills();

}  // namespace cgreap
