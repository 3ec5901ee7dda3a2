// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/settings/own_node_name.h"

#include <unistd.h>

#include "common/slurm/node_name.h"
#include "common/sys/dir.h"
#include "common/sys/host.h"

namespace cgreap {
namespace {

// Empty if no job has run since boot.
std::string node_name_of_last_job(const std::string& state_dir) {
    // Only root can look in there.
    const auto dir = ::access(state_dir.c_str(), R_OK) == 0 ? Dir::find(state_dir) : std::nullopt;
    if (!dir) return "";
    std::map<Time, std::string> by_time;
    for (const auto& entry : dir->subdirectories()) {
        const auto folder = dir->child(entry.name);
        if (folder && folder->status_of(kNamedBySlurmdStamp)) by_time[modified_at(folder->status())] = entry.name;
    }
    return by_time.empty() ? "" : by_time.rbegin()->second;
}

}  // namespace

FoundName find_node_name(const Config& config) {
    const HostNames host = names_of_this_host();
    const auto running = node_names_of(find_slurmds(), config.slurm, host);
    const bool named_by_controller = running.contains("");
    if (running.size() == 1 && !named_by_controller) return {*running.begin(), "the running slurmd"};
    if (!named_by_controller) {
        const std::string listed = node_name_by_host(config.slurm, host);
        if (!listed.empty()) return {listed, config.slurm.path()};
    }
    const std::string stored = node_name_of_last_job(config.settings.state_dir);
    if (!stored.empty()) return {stored, "the last job"};
    return {short_host_name(), "the host name", true};
}

bool is_own_node_name(const Config& config) {
    if (config.node_name_is_guess) return false;
    const std::string& name = config.settings.node_name;
    if (node_names_of(find_slurmds(), config.slurm, names_of_this_host()).contains(name)) return true;
    if (node_name_of_last_job(config.settings.state_dir) == name) return true;
    // After a reboot of a node that the controller names, nothing here can tell against the name that was given.
    const FoundName found = find_node_name(config);
    return found.is_guess || found.name == name;
}

}  // namespace cgreap
