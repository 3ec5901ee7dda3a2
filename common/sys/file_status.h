// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/sys/dir.h"

namespace cgreap {

struct FileStatus {
    FileId id;
    mode_t mode = 0;
    Uid owner{};
    Gid group{};
    std::uint32_t links = 0;
    Bytes size;
    Bytes allocated;
    std::optional<Time> born;  // not every filesystem keeps it
    Time modified;
    Time changed;

    Time made() const { return born.value_or(changed); }
};

enum class Links { follow, do_not_follow };

// What the kernel knows already. No file server is asked, and nothing is mounted. Nothing on any failure.
std::optional<FileStatus> cached_status(const Dir& dir, const std::string& name, Links links);
std::optional<FileStatus> cached_status(const Fd& file);

// The same for a file that is known to be on a local filesystem. This also works on a kernel without statx.
std::optional<FileStatus> local_status(const Dir& dir, const std::string& name, Links links = Links::do_not_follow);

// An inode's number can be used again at once, but not together with the same handle. It is empty on a filesystem that
// has no handles.
std::string handle_of(const Dir& dir, const std::string& name);
// Whether the file has an ACL, which can give rights that its mode does not show.
bool has_acl(const Dir& dir, const std::string& name);

}  // namespace cgreap
