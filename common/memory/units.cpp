// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/memory/units.h"

#include "common/base/format.h"
#include "common/base/text.h"
#include "common/leftovers/stray_rules.h"
#include "common/slurm/cgroup_names.h"

namespace cgreap {
namespace {

bool is_in_job_of(std::string_view node_name, const std::vector<Membership>& memberships) {
    const auto is_other_nodes = [&](const auto& place) { return is_in_root_of_other_node(place.path, node_name); };
    return is_in_some_job(memberships) && std::ranges::none_of(memberships, is_other_nodes);
}

}  // namespace

Unit unit_of(const std::vector<Membership>& memberships) {
    const std::string path = path_in(memberships, "name=systemd").value_or(path_in(memberships, "").value_or(""));
    const std::string container = container_of({{"", path}});
    Unit unit;
    for (const auto name : split(path, "/")) {
        unit.name = name;
        unit.path += "/" + unit.name;
        if (container.empty() ? !name.ends_with(".slice") : contains(name, container)) break;
    }
    if (!container.empty()) unit.name = "container " + container;
    return unit;
}

MemoryUsage memory_of_process(Pid pid) {
    const std::string status = read_proc_file(pid, "status");
    MemoryUsage usage;
    usage.anonymous = kib(keyed_number(status, "RssAnon:").value_or(0));
    usage.shared = kib(keyed_number(status, "RssShmem:").value_or(0));
    usage.total = usage.anonymous + usage.shared;
    return usage;
}

std::vector<NamedUsage> measure_units(const Layout& layout, std::string_view node_name) {
    std::map<std::pair<std::string, std::string>, std::vector<Pid>> by_name_and_path;
    for (const Pid pid : user_space_pids()) {
        const auto memberships = read_memberships(pid);
        if (is_in_job_of(node_name, memberships)) continue;
        Unit unit = unit_of(memberships);
        if (unit.name.empty()) unit.name = "command " + read_process(pid).value_or(Process{}).command;
        by_name_and_path[{unit.name, unit.path}].push_back(pid);
    }
    std::vector<NamedUsage> units;
    for (const auto& [name_and_path, pids] : by_name_and_path) {
        const auto& [name, path] = name_and_path;
        const auto charged = path.empty() ? std::nullopt : layout.memory_of_unit(path);
        units.push_back({name, charged.value_or(MemoryUsage{})});
        if (charged) continue;
        for (const Pid pid : pids) units.back().usage += memory_of_process(pid);
    }
    return units;
}

}  // namespace cgreap
