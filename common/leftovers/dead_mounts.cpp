// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/leftovers/dead_mounts.h"

#include <fcntl.h>
#include <grp.h>
#include <sys/mount.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "common/sys/child.h"
#include "common/sys/host.h"

namespace cgreap {
namespace {

constexpr Duration kTimeForServerToAnswer = 1s;

template <class Id>
std::optional<Id> id_in_options(const Mount& mount, std::string_view key) {
    for (const auto option : split(mount.options, ",")) {
        const auto [name, value] = split_once(option, '=');
        if (name == key) return parse_number<Id>(value);
    }
    return std::nullopt;
}

// A mount has no time of its own, but its connection's folder in fusectl has.
std::optional<Time> time_of_mounting(const Mount& mount) {
    const auto connection = Dir::find(fmt::format("/sys/fs/fuse/connections/{}", minor(mount.device)));
    return connection ? std::optional(modified_at(connection->status())) : std::nullopt;
}

// Users own the folders on the way, so the mount's id has to show that the path has led to it.
Fd open_mount(int id, const std::string& point) {
    Fd root(::open(point.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
    if (!root) return {};
    const std::string about = read_proc_file(own_pid(), fmt::format("fdinfo/{}", root.get()));
    return keyed_number(about, "mnt_id:") == static_cast<std::uint64_t>(id) ? std::move(root) : Fd();
}

bool has_lost_server(const Mount& mount, Uid uid) {
    const auto ask_server = [&] {
        const Fd root = open_mount(mount.id, mount.point);
        // The kernel answers for the server unless each of the caller's ids is that of the mount's maker.
        const gid_t gid = raw(id_in_options<Gid>(mount, "group_id").value_or(Gid{}));
        const bool is_maker = ::setgroups(0, nullptr) == 0 && ::setresgid(gid, gid, gid) == 0 &&
                              ::setresuid(raw(uid), raw(uid), raw(uid)) == 0;
        struct statfs figures {};
        return is_maker && root && ::fstatfs(root.get(), &figures) != 0 && errno == ENOTCONN;
    };
    return call_in_child(Deadline(kTimeForServerToAnswer), ask_server).value_or(false);
}

}  // namespace

std::vector<FuseMount> find_fuse_mounts(Uid uid, std::span<const Period> periods,
                                        const std::function<bool(const Mount&)>& is_wanted) {
    std::vector<FuseMount> mounts;
    for (const auto& mount : read_mounts(own_pid())) {
        const bool is_users =
            split_once(mount.type, '.').first == "fuse" && id_in_options<Uid>(mount, "user_id") == uid;
        const auto made = is_users && is_wanted(mount) ? time_of_mounting(mount) : std::nullopt;
        if (made && is_in_periods(*made, periods))
            mounts.push_back({mount.id, mount.point, *made, has_lost_server(mount, uid)});
    }
    std::ranges::sort(mounts, std::greater{}, &FuseMount::point);
    return mounts;
}

bool unmount(const FuseMount& mount) {
    const auto lies_below = [&](const Mount& other) {
        return other.point != mount.point && is_within(other.point, mount.point);
    };
    if (std::ranges::any_of(read_mounts(own_pid()), lies_below)) return false;
    const Fd root = open_mount(mount.id, mount.point);
    return root && ::umount2(fmt::format("/proc/self/fd/{}", root.get()).c_str(), MNT_DETACH) == 0;
}

}  // namespace cgreap
