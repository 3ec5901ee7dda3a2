// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/settings/spared_users.h"

#include "common/sys/name_service.h"

namespace cgreap {
namespace {

// Settings ignore letter case, and the name service does not.
template <class Find>
auto find_in_either_case(Find find, std::string_view name) {
    const auto found = find(std::string(name));
    return found || lower(name) == name ? found : find(lower(name));
}

// Debian gives Slurm's own account a uid like a user's.
bool is_slurm_user(Uid uid, const std::string& known_name, const SlurmConf& conf) {
    const std::string slurm_user = conf.value("SlurmUser", "root");
    if (slurm_user == known_name || slurm_user == to_string(uid)) return true;
    if (slurm_user == "root" || is_real_name(known_name)) return false;
    return find_account(slurm_user).value_or(Account{}).uid == uid;
}

}  // namespace

SparedUsers look_up_spared_users(std::string_view spare_users) {
    SparedUsers spared;
    for (const auto listed : split(same_ignoring_case(spare_users, "none") ? "" : spare_users, ", ")) {
        if (const auto uid = parse_number<Uid>(listed)) {
            spared.users.insert(*uid);
        } else if (listed.starts_with('@')) {
            const auto gid = find_in_either_case(find_group, listed.substr(1));
            if (gid) spared.groups.insert(*gid);
            if (!gid) spared.unknown_names.emplace_back(listed);
        } else {
            const auto account = find_in_either_case(find_account, listed);
            if (account) spared.users.insert(account->uid);
            if (!account) spared.unknown_names.emplace_back(listed);
        }
    }
    return spared;
}

bool is_spared(Uid uid, const std::string& known_name, const Config& config) {
    if (is_system_account(uid) || is_slurm_user(uid, known_name, config.slurm)) return true;
    const SparedUsers spared = look_up_spared_users(config.settings.spare_users);
    if (spared.users.contains(uid)) return true;
    if (!spared.unknown_names.empty())
        throw Error("the name service does not know {} of SpareUsers", excerpt(spared.unknown_names.front()));
    if (spared.groups.empty()) return false;
    const auto account = find_account(to_string(uid));
    if (!account) throw Error("the name service does not know the groups of uid {}", uid);
    return std::ranges::any_of(groups_of(*account), [&](Gid gid) { return spared.groups.contains(gid); });
}

}  // namespace cgreap
