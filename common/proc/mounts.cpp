// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/proc/mounts.h"

#include <climits>

#include "common/sys/host.h"

namespace cgreap {
namespace {

// The kernel writes blanks and backslashes as three octal digits.
std::string decode_octal(std::string_view text) {
    std::string result;
    while (!text.empty()) {
        const bool encoded = text.front() == '\\' && text.size() >= 4;
        const auto byte = encoded ? parse_number<unsigned char>(text.substr(1, 3), 8) : std::nullopt;
        result += byte ? static_cast<char>(*byte) : text.front();
        text.remove_prefix(byte ? 4 : 1);
    }
    return result;
}

}  // namespace

std::vector<Mount> parse_mountinfo(std::string_view text) {
    std::vector<Mount> mounts;
    for (const auto line : split(text, "\n")) {
        const auto fields = split(line, " ");
        const auto dash = std::ranges::find(fields, "-");
        if (dash - fields.begin() < 6 || fields.end() - dash < 3) continue;
        mounts.push_back({.id = parse_number<int>(fields[0]).value_or(0),
                          .device = parse_device_number(fields[2], 10),
                          .root = decode_octal(fields[3]),
                          .point = decode_octal(fields[4]),
                          .type = decode_octal(dash[1]),
                          .source = decode_octal(dash[2]),
                          .options = std::string(fields.back())});
    }
    return mounts;
}

std::vector<Mount> read_mounts(Pid pid) { return parse_mountinfo(read_proc_file(pid, "mountinfo")); }

bool is_local_filesystem(std::string_view type) {
    return list_has("tmpfs,ramfs,rootfs,devtmpfs,mqueue,hugetlbfs,ext2,ext3,ext4,xfs,btrfs,zfs,f2fs,overlay", type);
}

std::optional<Mount> mount_of(const std::vector<Mount>& mounts, std::string_view path) {
    std::optional<Mount> deepest;
    for (const auto& mount : mounts) {
        if (is_within(path, mount.point) && (!deepest || mount.point.size() >= deepest->point.size())) deepest = mount;
    }
    return deepest;
}

std::set<std::string> all_paths_to(const std::string& path, const std::vector<Mount>& mounts) {
    const auto move = [](std::string_view below, std::string_view from, std::string_view to) {
        return normal_path(fmt::format("{}/{}", to, below.substr(from.size())));
    };
    std::set<std::string> paths{path};
    const auto own = mount_of(mounts, path);
    if (!own) return paths;
    const std::string in_filesystem = move(path, own->point, own->root);
    for (const auto& mount : mounts) {
        if (mount.device == own->device && is_within(in_filesystem, mount.root))
            paths.insert(move(in_filesystem, mount.root, mount.point));
    }
    return paths;
}

MountPoints::MountPoints(const std::vector<Mount>& mounts, std::set<std::string> also) : paths_(std::move(also)) {
    for (const auto& mount : mounts) paths_.insert(mount.point);
    for (const auto& path : paths_) names_.emplace(base_name(path));
}

bool MountPoints::has(const Dir& folder, const std::string& name) const {
    if (!names_.contains(name)) return false;
    // A path that long is not known in full.
    return folder.path().size() > PATH_MAX || paths_.contains(normal_path(folder.path_of(name)));
}

std::optional<FileStatus> MountPoints::status_of(const Dir& folder, const DirEntry& entry) const {
    const auto status = has(folder, entry.name) ? std::nullopt : local_status(folder, entry.name);
    return status && status->id.inode == entry.inode ? status : std::nullopt;
}

bool is_reachable_tmpfs(const Mount& mount, const std::vector<Mount>& mounts) {
    return list_has("tmpfs,rootfs", mount.type) && std::ranges::none_of(mounts, [&](const Mount& other) {
               return other.type.starts_with("fuse") && is_within(mount.point, other.point);
           });
}

std::string normal_path(std::string_view path) {
    std::string normal;
    for (const auto step : split(path, "/")) {
        if (step == "..") {
            normal.resize(normal.empty() ? 0 : normal.rfind('/'));
        } else if (step != ".") {
            normal.append("/").append(step);
        }
    }
    return normal.empty() ? "/" : normal;
}

bool lies_in_any(std::string_view path, const std::set<std::string>& others) {
    while (path.size() > 1 && !others.contains(std::string(path))) path = dir_name(path);
    return path.size() > 1;
}

}  // namespace cgreap
