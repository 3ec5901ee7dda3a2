// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <cstddef>
#include <map>

#include "common/sys/entry.h"
#include "common/sys/fd.h"

namespace cgreap {

// A whole file, mapped for reading. It is empty if the file cannot be mapped.
class FileMapping {
public:
    FileMapping(const Fd& file, Bytes size);
    FileMapping(const FileMapping&) = delete;
    FileMapping& operator=(const FileMapping&) = delete;
    ~FileMapping();

    std::span<std::byte> bytes() const { return bytes_; }

private:
    std::span<std::byte> bytes_;
};

// The inode of a memory cgroup's directory.
enum class CgroupId : std::uint64_t {};

using BytesByCgroup = std::map<CgroupId, Bytes>;

Bytes bytes_charged_to(const std::set<CgroupId>& cgroups, const BytesByCgroup& charges);

// Asks the kernel which memory cgroup a page is charged to. For a removed cgroup it names the nearest living ancestor.
// It works only in the process that made it.
class PageOwners {
public:
    PageOwners();

    // False on a kernel without /proc/kpagecgroup, where no page has a known owner.
    bool is_available() const { return static_cast<bool>(page_cgroups_); }

    // Who is charged for the resident pages of a mapping. No page is read from storage or allocated.
    // It is an estimate from up to 64 pages.
    BytesByCgroup charges_of(std::span<std::byte> mapping) const;

private:
    CgroupId owner_of(std::byte* page) const;

    Fd page_map_;
    Fd page_cgroups_;
    std::size_t page_size_;
};

// The part of an open file that is cached, and charged to one cgroup.
struct OpenFileCache {
    std::string descriptor;  // "PID/fd/NUMBER"
    std::size_t hash_of_path = 0;
    CgroupId cgroup{};
    Bytes size;

    CGREAP_FIELDS(descriptor, hash_of_path, cgroup, size)
};

// Who is charged for the cached pages of the files that living processes have open, and that none is writing.
// It reads nothing from storage, but it can wait for a file server, so call it in a child.
std::vector<OpenFileCache> cache_of_open_files();

// It takes one system call for each, and asks no file server.
bool are_still_open(std::span<const OpenFileCache> files);

}  // namespace cgreap
