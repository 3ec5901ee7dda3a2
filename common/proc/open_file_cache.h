// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <string>
#include <vector>

#include "common/proc/page_owners.h"

namespace cgreap {

// The part of an open file that is cached, and charged to one cgroup.
struct OpenFileCache {
    std::string descriptor;  // "PID/fd/NUMBER"
    std::size_t hash_of_path = 0;
    CgroupId cgroup{};
    Bytes size;

    static void each_field(auto& cache, auto visit) {
        visit("descriptor", cache.descriptor);
        visit("hash_of_path", cache.hash_of_path);
        visit("cgroup", cache.cgroup);
        visit("size", cache.size);
    }
};

// Who is charged for the cached pages of the files that living processes have open, and that none is writing.
// It reads nothing from storage, but it can wait for a file server, so call it in a child.
std::vector<OpenFileCache> cache_of_open_files();

// It takes one system call for each, and asks no file server.
bool are_still_open(std::span<const OpenFileCache> files);

}  // namespace cgreap
