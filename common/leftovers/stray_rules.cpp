// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/leftovers/stray_rules.h"

#include <sys/stat.h>

#include <algorithm>

#include "common/base/format.h"
#include "common/base/text.h"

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

bool is_proven_stray(const StrayFacts& facts) {
    if (!facts.began_during_run || facts.may_name_another_job) return false;
    return facts.names_this_job || facts.is_in_jobs_session || facts.holds_jobs_device || facts.has_proven_parent;
}

bool is_allowed_daemon(const Process& process, std::string_view allowed) {
    constexpr std::size_t kLongestCommand = 15;
    return std::ranges::any_of(split(allowed, ","), [&](std::string_view entry) {
        const auto [name, uid] = split_once(trim(entry), ':');
        const bool account_fits = uid.empty() ? is_system_account(process.uid) : parse_number<Uid>(uid) == process.uid;
        return account_fits && name.substr(0, kLongestCommand) == process.command;
    });
}

}  // namespace cgreap
