// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/ids.h"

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

// "MAJOR:MINOR"
dev_t parse_device_number(std::string_view text, int base);

std::vector<Mount> parse_mountinfo(std::string_view text);
std::vector<Mount> read_mounts(Pid pid);

// The mount that an absolute path lies on, told from the names alone: a stat could hang there.
std::optional<Mount> mount_of(const std::vector<Mount>& mounts, std::string_view path);

// Whether a filesystem of this type belongs to this node alone, so that a look at it cannot wait for a server.
bool is_local_filesystem(std::string_view type);

// Whether `path` is `ancestor` or lies below it.
bool is_within(std::string_view path, std::string_view ancestor);

}  // namespace cgreap
