// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <functional>

#include "common/proc/process.h"
#include "common/slurm/slurm_conf.h"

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

struct HostNames {
    std::string full;
    std::function<std::vector<std::string>()> aliases;  // asks the name service, so it is called last
};

HostNames names_of_this_host();

// The node in slurm.conf that slurmd would take for this host: by its short name, its full name, an alias,
// and last by "localhost". Empty if there is none.
std::string node_name_by_host(const SlurmConf& excerpt_or_whole, const HostNames& host);

// The names of the nodes that these slurmd serve. The name is empty for one that the controller names.
std::set<std::string> node_names_of(std::span<const Slurmd> slurmds, const SlurmConf& conf, const HostNames& host);

struct Stepd {
    Pid pid{};
    JobId job{};
    std::string step;
    std::string sluid;  // of the directory that it is in, if that is named so
};

// "slurmstepd: [JOB.STEP]"
std::optional<Stepd> parse_stepd_title(Pid pid, std::string_view title);

// Nothing unless the process is a slurmstepd that root started. A user can fake the title, but not the uid.
std::optional<Stepd> read_stepd(Pid pid);

// The same test without the title, whose reading can block.
bool is_running_stepd(Pid pid);

// Every slurmstepd on this host, but for those whose cgroup shows that they serve another node.
std::vector<Stepd> find_stepds(const ProcessTable& processes, std::string_view node);

}  // namespace cgreap
