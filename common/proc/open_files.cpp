// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/proc/open_files.h"

#include <sys/stat.h>

#include "common/base/error.h"
#include "common/base/format.h"
#include "common/base/text.h"
#include "common/proc/mounts.h"
#include "common/proc/process.h"

namespace cgreap {

void for_each_open_file(Pid pid, const OpenFileVisitor& visit) {
    try {
        const auto descriptors = Dir::find(fmt::format("/proc/{}/fd", pid));
        if (!descriptors) return;
        for (const auto& entry : descriptors->entries()) {
            const auto path = descriptors->read_link(entry.name);
            // A path that is too long to show is still that of a file.
            if (path || errno == ENAMETOOLONG) visit(*descriptors, entry.name, path.value_or("/"));
        }
    } catch (const SystemError& error) {
        // The process is exiting.
        if (error.code() != EACCES) throw;
    }
}

FilesInUse::FilesInUse(const std::set<Pid>& ignored) {
    const Dir proc = Dir::open("/proc");
    const auto add = [&](const Dir& folder, const std::string& link) {
        if (const auto file = cached_status(folder, link, Links::follow)) ids_.insert(file->id);
    };
    for (const Pid pid : user_space_pids()) {
        if (pid == own_pid() || ignored.contains(pid)) continue;
        add(proc, fmt::format("{}/cwd", pid));
        for_each_open_file(pid, [&](const Dir& descriptors, const std::string& name, const std::string& path) {
            if (path.starts_with('/')) add(descriptors, name);
        });
        const std::string maps = read_proc_file(pid, "maps");
        // "ADDRESSES RIGHTS OFFSET DEVICE INODE PATH"
        for (const auto line : split(maps, "\n")) {
            const auto fields = split(line);
            if (fields.size() < 6 || !fields[5].starts_with('/')) continue;
            ids_.insert({parse_device_number(fields[3], 16), parse_number<std::uint64_t>(fields[4]).value_or(0)});
            mapped_paths_.emplace(line.substr(line.find('/')));
        }
    }
}

bool FilesInUse::has(FileId id, const Dir& folder, const std::string& name) const {
    return ids_.contains(id) || mapped_paths_.contains(folder.path_of(name));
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
