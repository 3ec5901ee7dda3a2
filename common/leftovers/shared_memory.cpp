// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/leftovers/shared_memory.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>

#include "common/base/error.h"
#include "common/base/text.h"
#include "common/leftovers/folder_walk.h"
#include "common/leftovers/rules.h"
#include "common/proc/process.h"
#include "common/proc/sysv_ipc.h"
#include "common/sys/child.h"
#include "common/sys/mapping.h"

namespace cgreap {
namespace {

constexpr std::size_t kMostNamedFiles = 64;
constexpr Duration kTimeToSearch = 5s;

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
    return mount.type == "tmpfs" && std::ranges::none_of(mounts, [&](const Mount& other) {
               return other.type.starts_with("fuse") && is_within(mount.point, other.point);
           });
}

std::optional<Dir> open_if_allowed(const std::string& path) {
    try {
        return Dir::find(path);
    } catch (const SystemError&) {
        return std::nullopt;
    }
}

LeftoverList search_shared_memory(Uid uid, const std::optional<std::set<CgroupId>>& cgroups) {
    const Deadline deadline(kTimeToSearch - 1s);
    const PageOwners owners;
    const auto share_of_job = [&](Bytes size, const std::function<BytesByCgroup()>& sample) {
        if (!cgroups || size == Bytes{}) return size;
        const BytesByCgroup charges = sample();
        return is_charged_only_to(*cgroups, charges) ? size : std::min(size, bytes_charged_to(*cgroups, charges));
    };

    LeftoverList list;
    for (const auto& object : ipc_objects_of(uid)) {
        const Bytes size = share_of_job(object.resident, [&] { return charges_of_segment(object, owners); });
        add_holder(
            list, {.kind = LeftoverKind::ipc, .name = ipc_object_in_words(object), .size = size, .identity = raw(uid)});
    }

    std::set<FileId> linked_files;
    FolderVisitor visitor{.keep_going = [&] { return !deadline.passed(); }};
    visitor.on_file = [&](const Dir& folder, const std::string& name, const FileStatus& file) {
        if (file.owner != uid || !S_ISREG(file.mode)) return false;
        if (file.links > 1 && !linked_files.insert(file.id).second) return false;
        const Bytes size = share_of_job(file.allocated, [&] { return charges_of_file(folder, name, file, owners); });
        add_holder(list, {.name = folder.path_of(name), .size = size, .identity = file.id.inode});
        return false;
    };
    const auto mounts = read_mounts(own_pid());
    std::set<dev_t> searched;
    for (const auto& mount : mounts) {
        const auto top = is_reachable_tmpfs(mount, mounts) ? open_if_allowed(mount.point) : std::nullopt;
        const bool is_uncovered = top && top->status().st_dev == mount.device;
        if (is_uncovered && searched.insert(mount.device).second) walk_folder(*top, mounts, visitor);
    }
    keep_largest(list.items);
    return list;
}

// One step at a time and without following links, since the user may have put anything in the path's way.
bool is_file_there(const Leftover& file, const std::vector<Mount>& mounts) {
    const auto mount = mount_of(mounts, file.name);
    if (!mount || !is_reachable_tmpfs(*mount, mounts)) return false;
    try {
        auto folder = Dir::find(mount->point);
        const auto steps = dir_name(file.name).substr(std::min(mount->point.size(), dir_name(file.name).size()));
        for (const auto step : split(steps, "/")) folder = folder ? folder->child(std::string(step)) : std::nullopt;
        const auto status = folder ? folder->status_of(std::string(base_name(file.name))) : std::nullopt;
        return status && status->st_ino == file.identity;
    } catch (const SystemError&) {
        return false;
    }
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

BytesByCgroup charges_of_file(const Dir& folder, const std::string& name, const FileStatus& file,
                              const PageOwners& owners) {
    const int flags = O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOATIME | O_NOCTTY | O_CLOEXEC;
    const Fd opened(::openat(folder.fd().get(), name.c_str(), flags));
    struct stat status {};
    if (::fstat(opened.get(), &status) != 0 || FileId{status.st_dev, status.st_ino} != file.id) return {};
    return owners.charges_of(FileMapping(opened, file.size).bytes());
}

LeftoverList find_shared_memory(Uid uid, const std::optional<std::set<CgroupId>>& cgroups) {
    const auto text =
        call_in_child(Deadline(kTimeToSearch), [&] { return encode(search_shared_memory(uid, cgroups)); });
    return decode_leftovers(text.value_or(""));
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
