// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/sys/file_status.h"

#include <fcntl.h>
#include <sys/sysmacros.h>
#include <sys/xattr.h>

#include <array>
#include <cerrno>

namespace cgreap {
namespace {

constexpr std::uint64_t kBlock = 512;

std::optional<FileStatus> status_at(const Fd& start, const char* name, int how) {
    const int flags = AT_STATX_DONT_SYNC | AT_NO_AUTOMOUNT | how;
    struct statx found {};
    if (::statx(start.get(), name, flags, STATX_BASIC_STATS | STATX_BTIME, &found) != 0) return std::nullopt;
    return FileStatus{
        .id = {makedev(found.stx_dev_major, found.stx_dev_minor), found.stx_ino},
        .mode = found.stx_mode,
        .owner = Uid{found.stx_uid},
        .group = Gid{found.stx_gid},
        .links = found.stx_nlink,
        .size = Bytes{found.stx_size},
        .allocated = Bytes{found.stx_blocks * kBlock},
        .born = (found.stx_mask & STATX_BTIME) != 0 ? std::optional(time_of(found.stx_btime)) : std::nullopt,
        .modified = time_of(found.stx_mtime),
        .changed = time_of(found.stx_ctime)};
}

}  // namespace

std::optional<FileStatus> cached_status(const Dir& dir, const std::string& name, Links links) {
    return status_at(dir.fd(), name.c_str(), links == Links::follow ? 0 : AT_SYMLINK_NOFOLLOW);
}

std::optional<FileStatus> cached_status(const Fd& file) { return status_at(file, "", AT_EMPTY_PATH); }

std::optional<FileStatus> local_status(const Dir& dir, const std::string& name, Links links) {
    if (auto status = cached_status(dir, name, links)) return status;
    // Before Linux 4.11 there is no statx, and glibc's stand-in for it refuses the flags.
    if (errno != ENOSYS && errno != EINVAL) return std::nullopt;
    struct stat found {};
    const int flags = AT_NO_AUTOMOUNT | (links == Links::follow ? 0 : AT_SYMLINK_NOFOLLOW);
    if (::fstatat(dir.fd().get(), name.c_str(), &found, flags) != 0) return std::nullopt;
    return FileStatus{.id = {found.st_dev, found.st_ino},
                      .mode = found.st_mode,
                      .owner = Uid{found.st_uid},
                      .group = Gid{found.st_gid},
                      .links = static_cast<std::uint32_t>(found.st_nlink),
                      .size = Bytes{static_cast<std::uint64_t>(found.st_size)},
                      .allocated = Bytes{static_cast<std::uint64_t>(found.st_blocks) * kBlock},
                      .modified = time_of(found.st_mtim),
                      .changed = time_of(found.st_ctim)};
}

std::string handle_of(const Dir& dir, const std::string& name) {
    alignas(file_handle) std::array<char, sizeof(file_handle) + MAX_HANDLE_SZ> buffer{};
    auto* const handle = reinterpret_cast<file_handle*>(buffer.data());
    handle->handle_bytes = MAX_HANDLE_SZ;
    int mount_id = 0;
    if (::name_to_handle_at(dir.fd().get(), name.c_str(), handle, &mount_id, 0) != 0) return "";
    return {buffer.data() + sizeof(file_handle), handle->handle_bytes};
}

bool has_acl(const Dir& dir, const std::string& name) {
    const std::string path = "/proc/self/fd/" + std::to_string(dir.fd().get()) + "/" + name;
    return ::lgetxattr(path.c_str(), "system.posix_acl_access", nullptr, 0) > 0;
}

}  // namespace cgreap
