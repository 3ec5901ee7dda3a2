// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/proc/services.h"

namespace cgreap {

bool is_user_manager(const Process& process, const std::vector<Membership>& memberships) {
    if (!list_has("systemd,(sd-pam),dbus-daemon,dbus-broker,dbus-broker-lau", process.command)) return false;
    const std::string service = fmt::format("/user@{}.service/", process.uid);
    return std::ranges::any_of(memberships, [&](const Membership& place) {
        return contains(place.path, service) &&
               list_has("init.scope,dbus.service,dbus-broker.service", base_name(place.path));
    });
}

std::string container_of(const std::vector<Membership>& memberships) {
    constexpr std::size_t kDigitsOfId = 64;
    constexpr std::size_t kDigitsShown = 12;
    for (const auto& place : memberships) {
        if (contains(place.path, "/user.slice/")) continue;
        // "/system.slice/docker-ID.scope" or "/docker/ID"
        for (const auto word : split(place.path, "/-.:")) {
            if (word.size() == kDigitsOfId && word.find_first_not_of("0123456789abcdef") == std::string_view::npos)
                return std::string(word.substr(0, kDigitsShown));
        }
    }
    return "";
}

bool is_in_login_session(const std::vector<Membership>& memberships) {
    return std::ranges::any_of(memberships, [](const Membership& place) {
        return contains(place.path, "/user.slice/") && contains(place.path, ".slice/session-");
    });
}

std::string system_service_of(const std::vector<Membership>& memberships) {
    for (const auto& place : memberships) {
        if (!contains(place.path, "/system.slice/")) continue;
        for (const auto name : split(place.path, "/")) {
            if (name.ends_with(".service")) return std::string(name);
        }
    }
    return "";
}

bool is_allowed_daemon(const Process& process, std::string_view allowed) {
    constexpr std::size_t kLongestCommand = 15;
    return std::ranges::any_of(split(allowed, ","), [&](std::string_view entry) {
        const auto [name, uid] = split_once(trim(entry), ':');
        const bool account_fits = uid.empty() ? is_system_account(process.uid) : parse_number<Uid>(uid) == process.uid;
        return account_fits && name.substr(0, kLongestCommand) == process.command;
    });
}

bool is_device_daemon(const Process& process, std::string_view device_daemons) {
    if (is_allowed_daemon(process, device_daemons)) return true;
    const auto parent = read_process(process.parent);
    // What Slurm's own daemons start is a job's.
    return parent && !parent->command.starts_with("slurm") && is_allowed_daemon(*parent, device_daemons);
}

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

bool is_in_root_of_other_node(std::string_view path, std::string_view node) {
    constexpr std::string_view kV1Prefix = "slurm_";
    constexpr std::string_view kV2Suffix = "_slurmstepd.scope";
    const auto parts = split(path, "/");
    for (std::size_t i = 0; i < parts.size(); ++i) {
        const auto part = parts[i];
        if (part.ends_with(kV2Suffix)) return part.substr(0, part.size() - kV2Suffix.size()) != node;
        const bool holds_users = i + 1 == parts.size() || parse_user_dir_name(parts[i + 1]);
        if (part.starts_with(kV1Prefix) && holds_users) return part.substr(kV1Prefix.size()) != node;
    }
    return false;
}

bool is_in_some_job(const std::vector<Membership>& memberships) {
    return std::ranges::any_of(memberships, [](const Membership& membership) {
        const auto place = parse_job_path(membership.path);
        // Users can make cgroups of any name in their own slice.
        return place && !contains(place->to_job, "/user.slice/");
    });
}

}  // namespace cgreap
