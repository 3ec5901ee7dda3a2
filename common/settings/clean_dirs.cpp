// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/settings/clean_dirs.h"

#include <unistd.h>

#include <array>
#include <climits>

#include "common/sys/host.h"

namespace cgreap {
namespace {

// Where a path leads within its filesystem, which is the same through every bind mount.
std::string path_in_filesystem(const std::string& path, const Mount& mount) {
    return normal_path(fmt::format("{}/{}", mount.root, path.substr(mount.point.size())));
}

bool has_inside(const std::string& folder, const std::string& path, const std::vector<Mount>& mounts) {
    if (is_within(path, folder)) return true;
    const auto of_folder = mount_of(mounts, folder);
    const auto of_path = mount_of(mounts, path);
    if (!of_folder || !of_path || of_folder->device != of_path->device) return false;
    return is_within(path_in_filesystem(path, *of_path), path_in_filesystem(folder, *of_folder));
}

}  // namespace

std::string resolve_local_links(std::string path, const std::vector<Mount>& mounts) {
    constexpr int kMostLinks = 40;
    path = normal_path(path);
    int links = 0;
    for (std::size_t end = 0; end < path.size() && links < kMostLinks;) {
        end = std::min(path.find('/', end + 1), path.size());
        const std::string start = path.substr(0, end);
        const Mount mount = mount_of(mounts, start).value_or(Mount{});
        if (mount.point == start) continue;
        if (!is_local_filesystem(mount.type) && mount.point != "/") break;
        std::array<char, PATH_MAX> target{};
        if (::readlink(start.c_str(), target.data(), target.size() - 1) <= 0) continue;
        const std::string_view base = target.front() == '/' ? "" : dir_name(start);
        path = normal_path(fmt::format("{}/{}{}", base, target.data(), path.substr(end)));
        end = 0;
        ++links;
    }
    return path;
}

std::set<std::string> homes_of(const std::vector<Account>& accounts, const std::vector<Mount>& mounts) {
    std::set<std::string> homes{resolve_local_links("/home", mounts)};
    for (const auto& account : accounts) {
        if (!is_system_account(account.uid) && account.home.starts_with('/'))
            homes.insert(resolve_local_links(account.home, mounts));
    }
    return homes;
}

std::string reason_against_folder(const std::string& folder, const std::set<std::string>& homes,
                                  const std::vector<Mount>& mounts) {
    if (folder == "/") return "it is the root directory";
    const std::string type = mount_of(mounts, folder).value_or(Mount{}).type;
    if (!is_local_filesystem(type))
        return fmt::format("it is on {}, where jobs of other nodes may have files too", escape(type));
    for (const auto& home : homes) {
        if (has_inside(folder, home, mounts)) return fmt::format("users keep their own files in {}", escape(home));
    }
    return "";
}

std::set<std::string> folders_to_clean(std::string_view clean_dirs, Uid uid) {
    if (clean_dirs.empty()) return {};
    const auto mounts = read_mounts(own_pid());
    auto accounts = parse_accounts(read_file("/etc/passwd").value_or(""));
    const auto own =
        std::ranges::count(accounts, uid, &Account::uid) == 0 ? find_account(to_string(uid)) : std::nullopt;
    if (own) accounts.push_back(*own);
    const auto homes = homes_of(accounts, mounts);
    std::set<std::string> folders;
    for (const auto listed : split(clean_dirs, ",")) {
        // Only the admin can have made a link on the way.
        std::string folder = resolve_local_links(std::string(listed), mounts);
        if (reason_against_folder(folder, homes, mounts).empty()) folders.insert(std::move(folder));
    }
    return folders;
}

}  // namespace cgreap
