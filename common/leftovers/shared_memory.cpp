// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/leftovers/shared_memory.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>

#include "common/base/error.h"
#include "common/base/text.h"
#include "common/leftovers/users_files.h"
#include "common/proc/open_files.h"
#include "common/proc/process.h"
#include "common/proc/sysv_ipc.h"
#include "common/sys/child.h"
#include "common/sys/mapping.h"

namespace cgreap {
namespace {

constexpr std::size_t kMostNamedFiles = 64;

void keep_largest(std::vector<Leftover>& items) {
    std::ranges::stable_sort(items, std::greater{}, &Leftover::size);
    items.resize(std::min(items.size(), kMostNamedFiles));
}

void add_holder(LeftoverList& list, Leftover item) {
    if (item.size == Bytes{}) return;
    ++list.counts.files;
    list.counts.bytes += item.size;
    list.items.push_back(std::move(item));
    if (list.items.size() > 16 * kMostNamedFiles) keep_largest(list.items);
}

// A path through a FUSE mount can hang.
bool is_reachable_tmpfs(const Mount& mount, const std::vector<Mount>& mounts) {
    return list_has("tmpfs,rootfs", mount.type) && std::ranges::none_of(mounts, [&](const Mount& other) {
               return other.type.starts_with("fuse") && is_within(mount.point, other.point);
           });
}

// Nothing if another file has taken its name.
BytesByCgroup charges_of_file(const Dir& folder, const std::string& name, const FileStatus& file,
                              const PageOwners& owners) {
    const int flags = O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOATIME | O_NOCTTY | O_CLOEXEC;
    const Fd opened(::openat(folder.fd().get(), name.c_str(), flags));
    struct stat status {};
    if (::fstat(opened.get(), &status) != 0 || FileId{status.st_dev, status.st_ino} != file.id) return {};
    return owners.charges_of(FileMapping(opened, file.size).bytes());
}

bool is_charged_only_to(const std::set<CgroupId>& job, const BytesByCgroup& charges) {
    return !charges.empty() &&
           std::ranges::all_of(charges, [&](const auto& charge) { return job.contains(charge.first); });
}

bool is_explained(MemoryUsage usage, Bytes found) {
    usage.shared = usage.shared + std::exchange(usage.swapped, {}) - found;
    usage.total = usage.total - found;
    return found > Bytes{} && !may_have_shared_memory(usage);
}

LeftoverList search_shared_memory(const UserIds& ids, const std::optional<std::set<CgroupId>>& cgroups,
                                  const MemoryUsage& usage, Deadline deadline) {
    const Uid uid = ids.uid();
    const PageOwners owners;
    const auto share_of_job = [&](Bytes size, const std::function<BytesByCgroup()>& sample) {
        if (!cgroups || size == Bytes{}) return size;
        const BytesByCgroup charges = sample();
        return is_charged_only_to(*cgroups, charges) ? size : std::min(size, bytes_charged_to(*cgroups, charges));
    };

    LeftoverList list;
    for (const auto& object : ipc_objects_of(uid)) {
        if (cgroups && object.is_attached) continue;
        const Bytes size = share_of_job(object.resident, [&] { return charges_of_segment(object, owners); });
        add_holder(
            list, {.kind = LeftoverKind::ipc, .name = ipc_object_in_words(object), .size = size, .identity = raw(uid)});
    }

    std::set<FileId> linked_files;
    const std::set<FileId> written = cgroups ? files_being_written() : std::set<FileId>{};
    const auto visit = [&](const Dir& folder, const DirEntry& entry, const FileStatus& file) {
        const std::string& name = entry.name;
        if (!S_ISREG(file.mode) || written.contains(file.id)) return true;
        if (file.links > 1 && !linked_files.insert(file.id).second) return false;
        const Bytes size = share_of_job(file.allocated, [&] { return charges_of_file(folder, name, file, owners); });
        add_holder(list, {.name = normal_path(folder.path_of(name)), .size = size, .identity = file.id.inode});
        return false;
    };
    auto mounts = read_mounts(own_pid());
    // Most shared memory is in /dev/shm, and most files of other users are not.
    std::stable_partition(mounts.begin(), mounts.end(), [](const Mount& mount) { return mount.point == "/dev/shm"; });
    const MountPoints mount_points(mounts);
    const FileSearch search{.ids = ids, .keep_going = [&] { return !deadline.passed(); }};
    std::set<dev_t> searched;
    for (const auto& mount : mounts) {
        if (cgroups && is_explained(usage, list.counts.bytes)) break;
        if (!is_reachable_tmpfs(mount, mounts)) continue;
        const auto top = value_unless_failed([&] { return Dir::open(mount.point); });
        const bool is_uncovered = top && top->status().st_dev == mount.device;
        if (is_uncovered && searched.insert(mount.device).second)
            for_each_file_of_user(*top, mount_points, search, visit);
    }
    keep_largest(list.items);
    return list;
}

// One step at a time and without following links, since the user may have put anything in the path's way.
bool is_file_there(const Leftover& file, const std::vector<Mount>& mounts) {
    const auto mount = mount_of(mounts, file.name);
    if (!mount || !is_reachable_tmpfs(*mount, mounts)) return false;
    const auto open_folder = [&] { return open_below(Dir::open(mount->point), dir_name(file.name)); };
    const auto folder = value_unless_failed(open_folder).value_or(std::nullopt);
    const auto status = folder ? local_status(*folder, std::string(base_name(file.name))) : std::nullopt;
    return status && status->id.inode == file.identity;
}

std::uint64_t& count_of_kind(LeftoverCounts& counts, LeftoverKind kind) {
    if (kind == LeftoverKind::process) return counts.strays;
    return kind == LeftoverKind::device_holder ? counts.device_holders : counts.files;
}

bool is_there(const Leftover& item, const std::vector<Mount>& mounts) {
    if (item.kind == LeftoverKind::file) return is_file_there(item, mounts);
    if (item.kind == LeftoverKind::ipc) {
        const auto objects = ipc_objects_of(static_cast<Uid>(item.identity));
        return std::ranges::any_of(objects,
                                   [&](const IpcObject& object) { return ipc_object_in_words(object) == item.name; });
    }
    const auto process = item.pid ? read_process(*item.pid) : std::nullopt;
    return process && process->has_memory && read_start_time(process->pid) == Duration(item.identity);
}

}  // namespace

LeftoverList find_shared_memory(const UserIds& ids, const std::optional<std::set<CgroupId>>& cgroups,
                                const MemoryUsage& usage, Duration longest) {
    const auto search = [&] { return search_shared_memory(ids, cgroups, usage, Deadline(longest - 1s)); };
    return call_in_child(Deadline(longest), search).value_or(LeftoverList{});
}

LeftoverList still_there(LeftoverList list) {
    const auto mounts = read_mounts(own_pid());
    std::erase_if(list.items, [&](const Leftover& item) {
        if (is_there(item, mounts)) return false;
        std::uint64_t& count = count_of_kind(list.counts, item.kind);
        count -= std::min<std::uint64_t>(count, 1);
        list.counts.bytes = list.counts.bytes - item.size;
        return true;
    });
    LeftoverCounts named;
    for (const auto& item : list.items) ++count_of_kind(named, item.kind);
    for (const auto kind : {LeftoverKind::file, LeftoverKind::process, LeftoverKind::device_holder}) {
        if (count_of_kind(named, kind) == 0) count_of_kind(list.counts, kind) = 0;
    }
    if (list.counts.files == 0) list.counts.bytes = {};
    return list;
}

}  // namespace cgreap
