// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "common/base/clock.h"

namespace cgreap {

// What a running slurmd shows of how it was started.
struct Slurmd {
    // With -Z a node is named after its host. With -F the controller chooses one of the nodes in slurm.conf.
    enum class Dynamic { no, named_after_host, named_by_controller };

    std::string node_name;  // from -N
    Dynamic dynamic = Dynamic::no;
    std::string slurm_conf;  // from -f or SLURM_CONF
    std::string prefix;      // the folder that has its sbin
};

// The first argument is the program's own name.
Slurmd parse_slurmd_arguments(std::span<const std::string> arguments);

// Each slurmd that root runs on this host.
std::vector<Slurmd> find_slurmds();

inline constexpr const char* kDelegateAdvice =
    "run systemctl edit slurmd, add Delegate=yes under [Service], and restart slurmd";

// Whether systemd runs the service under a user other than root.
bool is_service_of_account(const std::string& unit);
// Whether logind deletes a user's shared memory when the last session ends. Nothing if it does not answer.
std::optional<bool> logind_removes_ipc();

bool is_unit_active(const char* unit, Duration limit);

// True only if systemd says in time that it has slurmd.service, and that the unit lacks Delegate=yes.
bool slurmd_lacks_delegation(Duration limit);

}  // namespace cgreap
