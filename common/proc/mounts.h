// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/sys/file_status.h"

namespace cgreap {

struct Mount {
    int id = 0;
    dev_t device = 0;
    std::string root;  // the part of the filesystem that is mounted
    std::string point;
    std::string type;
    std::string source;
    std::string options;  // those of the filesystem
};

std::vector<Mount> parse_mountinfo(std::string_view text);
std::vector<Mount> read_mounts(Pid pid);

// The mount that an absolute path lies on, told from the names alone: a stat could hang there.
std::optional<Mount> mount_of(const std::vector<Mount>& mounts, std::string_view path);

// A path without links, and each other path that leads to the same place through a bind mount.
std::set<std::string> all_paths_to(const std::string& path, const std::vector<Mount>& mounts);

// Whether a filesystem of this type belongs to this node alone, so that a look at it cannot wait for a server.
bool is_local_filesystem(std::string_view type);

// Even a look at a mount can hang, so mounts are known by their paths.
class MountPoints {
public:
    // `also` are folders that are to be passed over like mounts.
    explicit MountPoints(const std::vector<Mount>& mounts, std::set<std::string> also = {});

    bool has(const Dir& folder, const std::string& name) const;

    // Nothing if the entry is gone, has been replaced or is a mount.
    std::optional<FileStatus> status_of(const Dir& folder, const DirEntry& entry) const;

private:
    std::set<std::string> names_;
    std::set<std::string> paths_;
};

// A path through a FUSE mount can hang.
bool is_reachable_tmpfs(const Mount& mount, const std::vector<Mount>& mounts);

// An absolute path without ".", ".." and doubled or final slashes.
std::string normal_path(std::string_view path);

// Whether the path is one of the others, or lies below one.
bool lies_in_any(std::string_view path, const std::set<std::string>& others);

}  // namespace cgreap
