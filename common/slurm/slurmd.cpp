// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/slurm/slurmd.h"

#include "common/base/format.h"
#include "common/base/text.h"
#include "common/proc/process.h"
#include "common/sys/child.h"

namespace cgreap {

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
    for (const Pid pid : user_space_pids()) {
        if (read_proc_file(pid, "comm") != "slurmd\n") continue;
        const auto process = read_process(pid);
        if (!process || process->uid != kRoot) continue;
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

}  // namespace cgreap
