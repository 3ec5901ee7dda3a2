// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/proc/open_file_cache.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "common/base/text.h"
#include "common/proc/mounts.h"
#include "common/proc/open_files.h"
#include "common/proc/process.h"
#include "common/sys/file_status.h"
#include "common/sys/mapping.h"
#include "common/sys/pidfd.h"

namespace cgreap {
namespace {

// tmpfs has no cache to evict, and a user's FUSE server could hold up whoever touches its files for ever.
bool is_worth_a_look(const Mount& mount) {
    return !mount.type.starts_with("fuse") &&
           !list_has("proc,sysfs,cgroup,cgroup2,devtmpfs,tmpfs,hugetlbfs", mount.type);
}

// A copy of the process's own descriptor needs no permission from a file server, and breaks no lease.
Fd share_file(Pid pid, const Dir& descriptors, const std::string& name) {
    if (Fd copy = copy_descriptor(open_pidfd(pid), parse_number<int>(name).value_or(-1))) return copy;
    return Fd(::openat(descriptors.fd().get(), name.c_str(), O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
}

}  // namespace

BytesByCgroup cache_of_open_files() {
    const PageOwners owners;
    BytesByCgroup charges;
    std::set<FileId> seen;
    for (const Pid pid : owners.is_available() ? user_space_pids() : std::vector<Pid>{}) {
        std::optional<std::vector<Mount>> mounts;
        for_each_open_file(pid, [&](const Dir& descriptors, const std::string& name, const std::string& path) {
            // The link's own mode says how the file is open.
            const auto link = path.starts_with('/') ? descriptors.status_of(name) : std::nullopt;
            if (!link || (link->st_mode & S_IRUSR) == 0) return;
            const auto file = cached_status(descriptors, name, Links::follow);
            if (!file || !S_ISREG(file->mode) || file->size == Bytes{} || !seen.insert(file->id).second) return;

            if (!mounts) mounts = read_mounts(pid);
            const auto of_device = std::ranges::find(*mounts, file->id.device, &Mount::device);
            const auto mount = of_device != mounts->end() ? std::optional(*of_device) : mount_of(*mounts, path);
            if (!mount || !is_worth_a_look(*mount)) return;
            const FileMapping mapping(share_file(pid, descriptors, name), file->size);
            for (const auto& [cgroup, bytes] : owners.charges_of(mapping.bytes())) charges[cgroup] += bytes;
        });
    }
    return charges;
}

}  // namespace cgreap
