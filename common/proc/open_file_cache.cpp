// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/proc/open_file_cache.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "common/base/format.h"
#include "common/base/text.h"
#include "common/proc/mounts.h"
#include "common/proc/open_files.h"
#include "common/proc/process.h"
#include "common/sys/file_status.h"
#include "common/sys/mapping.h"
#include "common/sys/pidfd.h"

namespace cgreap {
namespace {

std::size_t hash_of(const std::string& path) { return std::hash<std::string>{}(path); }

// tmpfs has no cache to evict, and a user's FUSE server could hold up whoever touches its files for ever.
bool is_worth_a_look(const Mount& mount) {
    return !mount.type.starts_with("fuse") &&
           !list_has("proc,sysfs,cgroup,cgroup2,devtmpfs,tmpfs,hugetlbfs", mount.type);
}

// The process may have closed the descriptor since it was looked at, and opened another file under its number.
bool is_only_reading(const Fd& copy, FileId meant) {
    const auto file = cached_status(copy);
    return file && file->id == meant && (::fcntl(copy.get(), F_GETFL) & O_ACCMODE) == O_RDONLY;
}

// A copy of the process's own descriptor needs no permission from a file server, and breaks no lease.
Fd share_file(Pid pid, const Dir& descriptors, const std::string& name, FileId meant) {
    if (Fd copy = copy_descriptor(open_pidfd(pid), parse_number<int>(name).value_or(-1)))
        return is_only_reading(copy, meant) ? std::move(copy) : Fd();
    // With O_PATH the file itself is not opened, so a wrong one does no harm.
    const Fd place(::openat(descriptors.fd().get(), name.c_str(), O_PATH | O_CLOEXEC));
    if (!is_only_reading(place, meant)) return {};
    return Fd(::open(fmt::format("/proc/self/fd/{}", place.get()).c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
}

}  // namespace

std::vector<OpenFileCache> cache_of_open_files() {
    const PageOwners owners;
    std::vector<OpenFileCache> charges;
    if (!owners.is_available()) return charges;
    std::set<FileId> passed_over = files_being_written();
    for (const Pid pid : user_space_pids()) {
        std::optional<std::vector<Mount>> mounts;
        for_each_open_file(pid, [&](const Dir& descriptors, const std::string& name, const std::string& path) {
            // The link's own mode says how the file is open.
            const auto link = path.starts_with('/') ? descriptors.status_of(name) : std::nullopt;
            if (!link || (link->st_mode & (S_IRUSR | S_IWUSR)) != S_IRUSR) return;
            const auto file = cached_status(descriptors, name, Links::follow);
            if (!file || !S_ISREG(file->mode) || file->size == Bytes{} || !passed_over.insert(file->id).second) return;

            if (!mounts) mounts = read_mounts(pid);
            const auto of_device = std::ranges::find(*mounts, file->id.device, &Mount::device);
            const auto mount = of_device != mounts->end() ? std::optional(*of_device) : mount_of(*mounts, path);
            if (!mount || !is_worth_a_look(*mount)) return;
            const FileMapping mapping(share_file(pid, descriptors, name, file->id), file->size);
            for (const auto& [cgroup, bytes] : owners.charges_of(mapping.bytes()))
                charges.push_back({fmt::format("{}/fd/{}", pid, name), hash_of(path), cgroup, bytes});
        });
    }
    return charges;
}

bool are_still_open(std::span<const OpenFileCache> files) {
    const Dir proc = Dir::open("/proc");
    return std::ranges::all_of(files, [&](const OpenFileCache& file) {
        return hash_of(proc.read_link(file.descriptor).value_or("")) == file.hash_of_path;
    });
}

}  // namespace cgreap
