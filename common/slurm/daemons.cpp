// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/slurm/daemons.h"

#include "common/proc/services.h"
#include "common/sys/name_service.h"
#include "common/sys/program.h"

namespace cgreap {
namespace {

// A node need not have systemd. Empty if there is no answer.
std::string answer_of(const std::vector<std::string>& command, Duration limit) {
    return value_unless_failed([&] { return output_of({command, {}, limit}); }).value_or("");
}

}  // namespace

Slurmd parse_slurmd_arguments(std::span<const std::string> arguments) {
    Slurmd slurmd;
    for (std::size_t i = 1; i < arguments.size(); ++i) {
        const std::string& word = arguments[i];
        if (!word.starts_with('-') || word.starts_with("--")) continue;
        // Flags without a value may come first, as in -DvN. The rest of the word is then the value.
        const auto letter = std::min(word.find_first_of("dfFLnN"), word.size());
        if (word.find('Z') < letter) slurmd.dynamic = Slurmd::Dynamic::named_after_host;
        if (letter == word.size()) continue;
        if (word[letter] == 'F') {
            slurmd.dynamic = Slurmd::Dynamic::named_by_controller;
            continue;
        }
        std::string value = word.substr(letter + 1);
        if (value.empty() && i + 1 < arguments.size()) value = arguments[++i];
        if (word[letter] == 'N') slurmd.node_name = value;
        if (word[letter] == 'f') slurmd.slurm_conf = value;
    }
    return slurmd;
}

std::vector<Slurmd> find_slurmds() {
    std::vector<Slurmd> slurmds;
    for (const auto& [pid, process] : read_process_table()) {
        if (process.command != "slurmd" || process.uid != kRoot) continue;
        const auto arguments = read_arguments(pid);
        if (arguments.empty()) continue;
        Slurmd slurmd = parse_slurmd_arguments(arguments);
        if (slurmd.slurm_conf.empty()) slurmd.slurm_conf = read_environment_value(pid, "SLURM_CONF");
        slurmd.prefix = dir_name(dir_name(read_program_path(pid)));
        slurmds.push_back(std::move(slurmd));
    }
    return slurmds;
}

bool is_service_of_account(const std::string& unit) {
    const std::string answer = answer_of({"/bin/systemctl", "show", "-pUser", "--", unit}, 5s);
    const auto user = trim(split_once(answer, '=').second);
    return !user.empty() && user != "root" && user != "0";
}

std::optional<bool> logind_removes_ipc() {
    const std::string answer = answer_of({"/bin/loginctl", "show-session", "-pRemoveIPC"}, 5s);
    return answer.empty() ? std::nullopt : std::optional(trim(answer) == "RemoveIPC=yes");
}

bool is_unit_active(const char* unit, Duration limit) {
    return trim(answer_of({"/bin/systemctl", "is-active", unit}, limit)) == "active";
}

bool slurmd_lacks_delegation(Duration limit) {
    const auto unit = answer_of({"/bin/systemctl", "show", "-pLoadState", "-pDelegate", "slurmd"}, limit);
    return contains(unit, "LoadState=loaded\n") && contains(unit, "Delegate=no\n");
}

HostNames names_of_this_host() { return {full_host_name(), host_aliases}; }

std::string node_name_by_host(const SlurmConf& excerpt_or_whole, const HostNames& host) {
    const SlurmConf conf = excerpt_or_whole.with_all_nodes();
    if (const auto node = conf.node_on_host(split_once(host.full, '.').first)) return node->name;
    if (const auto node = conf.node_on_host(host.full)) return node->name;
    for (const auto& alias : host.aliases()) {
        if (const auto node = conf.node_on_host(alias)) return node->name;
    }
    return conf.node_on_host("localhost").value_or(ListedNode{}).name;
}

std::set<std::string> node_names_of(std::span<const Slurmd> slurmds, const SlurmConf& conf, const HostNames& host) {
    std::set<std::string> names;
    for (const auto& slurmd : slurmds) {
        if (slurmd.dynamic == Slurmd::Dynamic::named_by_controller) {
            names.insert("");
        } else if (!slurmd.node_name.empty()) {
            names.insert(slurmd.node_name);
        } else if (slurmd.dynamic == Slurmd::Dynamic::named_after_host) {
            names.insert(host.full);
        } else {
            names.insert(node_name_by_host(conf, host));
        }
    }
    return names;
}

std::optional<Stepd> parse_stepd_title(Pid pid, std::string_view title) {
    constexpr std::string_view kStart = "slurmstepd: [";
    if (!title.starts_with(kStart)) return std::nullopt;
    const auto [job_text, rest] = split_once(title.substr(kStart.size()), '.');
    const auto job = parse_number<JobId>(job_text);
    if (!job) return std::nullopt;
    return Stepd{pid, *job, std::string(rest.substr(0, rest.find_first_of("] ")))};
}

bool is_running_stepd(Pid pid) {
    if (!read_proc_file(pid, "comm").starts_with("slurmstepd")) return false;
    const auto process = read_process(pid);
    return process && process->uid == kRoot && process->has_memory;
}

std::optional<Stepd> read_stepd(Pid pid) {
    // The name first: reading a command line waits for a lock that a stuck task may hold.
    if (!is_running_stepd(pid)) return std::nullopt;
    return parse_stepd_title(pid, read_proc_file(pid, "cmdline"));
}

std::vector<Stepd> find_stepds(const ProcessTable& processes, std::string_view node) {
    const auto is_elsewhere = [&](const Membership& membership) {
        return is_in_root_of_other_node(membership.path, node);
    };
    std::vector<Stepd> stepds;
    for (const auto& [pid, process] : processes) {
        auto stepd = process.command.starts_with("slurmstepd") ? read_stepd(pid) : std::nullopt;
        if (!stepd) continue;
        const auto memberships = read_memberships(pid);
        if (!node.empty() && std::ranges::any_of(memberships, is_elsewhere)) continue;
        const auto place = parse_job_path(path_in(memberships, "").value_or("/"));
        if (place && is_sluid(place->job_dir)) stepd->sluid = place->job_dir;
        stepds.push_back(std::move(*stepd));
    }
    return stepds;
}

}  // namespace cgreap
