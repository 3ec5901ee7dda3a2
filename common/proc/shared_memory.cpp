// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/proc/shared_memory.h"

#include "common/base/format.h"
#include "common/base/text.h"
#include "common/proc/mounts.h"
#include "common/proc/process.h"
#include "common/sys/dir.h"

namespace cgreap {
namespace {

constexpr int kDeepestFolder = 8;
constexpr std::size_t kMostShmFiles = 100'000;

// NOLINTNEXTLINE(misc-no-recursion): bounded by kDeepestFolder
void add_files(const Dir& folder, const std::vector<Mount>& mounts, Uid owner, int depth, std::size_t& seen,
               std::vector<SharedMemory>& found) {
    for (const auto& entry : folder.entries()) {
        if (++seen > kMostShmFiles) return;
        // A user's FUSE mount refuses root, or never answers.
        if (std::ranges::count(mounts, folder.path_of(entry.name), &Mount::point) > 0) continue;
        const auto status = folder.status_of(entry.name);
        if (!status) continue;
        if (S_ISREG(status->st_mode) && Uid{status->st_uid} == owner) {
            found.push_back({folder.path_of(entry.name), Bytes{static_cast<std::uint64_t>(status->st_blocks) * 512}});
        }
        const auto child = S_ISDIR(status->st_mode) && depth < kDeepestFolder ? folder.child(entry) : std::nullopt;
        if (child) add_files(*child, mounts, owner, depth + 1, seen, found);
    }
}

}  // namespace

std::vector<SharedMemory> parse_sysv_segments(std::string_view text, Uid owner) {
    constexpr std::size_t kId = 1;
    constexpr std::size_t kCreator = 9;
    constexpr std::size_t kResident = 14;
    std::vector<SharedMemory> segments;
    for (const auto line : split(text, "\n")) {
        const auto columns = split(line);
        if (columns.size() <= kResident || parse_number<Uid>(columns[kCreator]) != owner) continue;
        segments.push_back({fmt::format("SysV segment {}", columns[kId]),
                            Bytes{parse_number<std::uint64_t>(columns[kResident]).value_or(0)}});
    }
    return segments;
}

std::vector<SharedMemory> shared_memory_of(Uid owner) {
    auto found = parse_sysv_segments(read_file("/proc/sysvipc/shm").value_or(""), owner);
    std::size_t seen = 0;
    if (const auto shm = Dir::find("/dev/shm")) add_files(*shm, read_mounts(own_pid()), owner, 0, seen, found);
    std::erase_if(found, [](const SharedMemory& piece) { return piece.size == Bytes{}; });
    std::ranges::stable_sort(found, std::greater{}, &SharedMemory::size);
    return found;
}

}  // namespace cgreap
