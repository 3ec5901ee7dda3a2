// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/sys/file_status.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

// The portable plugin is built against glibc 2.17, which has no statx. Only the companion needs this file.
#if __GLIBC_PREREQ(2, 28)

namespace cgreap {
namespace {

Time time_of(const statx_timestamp& time) {
    return Time(std::chrono::seconds(time.tv_sec) + Duration(time.tv_nsec / 1'000'000));
}

}  // namespace

std::optional<FileStatus> cached_status(const Dir& dir, const std::string& name, Links links) {
    constexpr std::uint64_t kBlock = 512;
    const int flags = AT_STATX_DONT_SYNC | AT_NO_AUTOMOUNT | (links == Links::follow ? 0 : AT_SYMLINK_NOFOLLOW);
    struct statx found {};
    if (::statx(dir.fd().get(), name.c_str(), flags, STATX_BASIC_STATS | STATX_BTIME, &found) != 0) return std::nullopt;
    return FileStatus{
        .id = {makedev(found.stx_dev_major, found.stx_dev_minor), found.stx_ino},
        .mode = found.stx_mode,
        .owner = Uid{found.stx_uid},
        .links = found.stx_nlink,
        .size = Bytes{found.stx_size},
        .allocated = Bytes{found.stx_blocks * kBlock},
        .born = (found.stx_mask & STATX_BTIME) != 0 ? std::optional(time_of(found.stx_btime)) : std::nullopt,
        .accessed = time_of(found.stx_atime),
        .modified = time_of(found.stx_mtime),
        .changed = time_of(found.stx_ctime)};
}

}  // namespace cgreap

#endif
