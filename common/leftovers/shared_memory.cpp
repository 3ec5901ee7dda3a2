// SPDX-License-Identifier: GPL-2.0-or-later
#include <fcntl.h>

#include "common/leftovers/leftovers.h"
#include "common/proc/open_files.h"
#include "common/proc/sysv_ipc.h"

namespace cgreap {
namespace {

constexpr std::size_t kMostNamedFiles = 64;

void keep_largest(std::vector<Leftover>& items) {
    std::ranges::stable_sort(items, std::greater{}, &Leftover::size);
    keep_first(items, kMostNamedFiles);
}

void add_holder(LeftoverList& list, Leftover item) {
    if (item.size == Bytes{}) return;
    ++list.counts.files;
    list.counts.bytes += item.size;
    list.items.push_back(std::move(item));
    if (list.items.size() > 16 * kMostNamedFiles) keep_largest(list.items);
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

LeftoverList search_shared_memory(const UserIds& ids, const std::set<CgroupId>& cgroups, const MemoryUsage& usage,
                                  Deadline deadline) {
    const Uid uid = ids.uid();
    const PageOwners owners;
    const auto share_of_job = [&](Bytes size, const std::function<BytesByCgroup()>& sample) {
        if (size == Bytes{}) return size;
        const BytesByCgroup charges = sample();
        return is_charged_only_to(cgroups, charges) ? size : std::min(size, bytes_charged_to(cgroups, charges));
    };

    LeftoverList list;
    for (const auto& object : ipc_objects_of(uid)) {
        if (object.is_attached) continue;
        const Bytes size = share_of_job(object.resident, [&] { return charges_of_segment(object, owners); });
        add_holder(
            list, {.kind = LeftoverKind::ipc, .name = ipc_object_in_words(object), .size = size, .identity = raw(uid)});
    }

    std::set<FileId> linked_files;
    const std::set<FileId> written = files_being_written();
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
        if (is_explained(usage, list.counts.bytes)) break;
        if (!is_reachable_tmpfs(mount, mounts)) continue;
        const auto top = value_unless_failed([&] { return Dir::open(mount.point); });
        const bool is_uncovered = top && top->status().st_dev == mount.device;
        if (is_uncovered && searched.insert(mount.device).second)
            for_each_file_of_user(*top, mount_points, search, visit);
    }
    keep_largest(list.items);
    return list;
}

}  // namespace

LeftoverList find_shared_memory(const UserIds& ids, const std::set<CgroupId>& cgroups, const MemoryUsage& usage) {
    const auto search = [&] { return search_shared_memory(ids, cgroups, usage, Deadline(4s)); };
    return call_in_child(Deadline(5s), search).value_or(LeftoverList{});
}

}  // namespace cgreap
