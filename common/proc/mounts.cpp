// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/proc/mounts.h"

#include <sys/sysmacros.h>

#include <algorithm>

#include "common/base/text.h"
#include "common/proc/process.h"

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

dev_t parse_device_number(std::string_view text, int base) {
    const auto [major_number, minor_number] = split_once(trim(text), ':');
    return makedev(parse_number<unsigned>(major_number, base).value_or(0),
                   parse_number<unsigned>(minor_number, base).value_or(0));
}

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

bool is_within(std::string_view path, std::string_view ancestor) {
    if (!path.starts_with(ancestor)) return false;
    return path.size() == ancestor.size() || ancestor.ends_with('/') || path[ancestor.size()] == '/';
}

std::optional<Mount> mount_of(const std::vector<Mount>& mounts, std::string_view path) {
    std::optional<Mount> deepest;
    for (const auto& mount : mounts) {
        if (is_within(path, mount.point) && (!deepest || mount.point.size() >= deepest->point.size())) deepest = mount;
    }
    return deepest;
}

}  // namespace cgreap
