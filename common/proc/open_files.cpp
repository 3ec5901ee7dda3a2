// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/proc/open_files.h"

#include <sys/stat.h>

#include "common/base/error.h"
#include "common/base/format.h"

namespace cgreap {

void for_each_open_file(Pid pid, const OpenFileVisitor& visit) {
    try {
        const auto descriptors = Dir::find(fmt::format("/proc/{}/fd", pid));
        if (!descriptors) return;
        for (const auto& entry : descriptors->entries()) {
            if (const auto path = descriptors->read_link(entry.name)) visit(*descriptors, entry.name, *path);
        }
    } catch (const SystemError& error) {
        // The process is exiting, or has a file whose path is too long to show.
        if (error.code() != EACCES && error.code() != ENAMETOOLONG) throw;
    }
}

std::set<dev_t> open_devices(Pid pid) {
    std::set<dev_t> devices;
    for_each_open_file(pid, [&](const Dir& descriptors, const std::string& name, const std::string& path) {
        // A stat could hang anywhere else, and users can mount FUSE in /dev/shm.
        if (!path.starts_with("/dev/") || path.starts_with("/dev/shm/")) return;
        struct stat status {};
        const bool is_open = ::fstatat(descriptors.fd().get(), name.c_str(), &status, 0) == 0;
        if (is_open && S_ISCHR(status.st_mode)) devices.insert(status.st_rdev);
    });
    return devices;
}

}  // namespace cgreap
