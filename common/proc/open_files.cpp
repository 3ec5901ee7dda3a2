// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/proc/open_files.h"

#include <sys/stat.h>

#include "common/base/error.h"
#include "common/base/format.h"
#include "common/base/text.h"
#include "common/proc/mounts.h"
#include "common/proc/process.h"

namespace cgreap {
namespace {

struct MappedFile {
    FileId id;
    std::string path;
    bool is_written = false;
};

std::vector<MappedFile> mapped_files_of(Pid pid) {
    std::vector<MappedFile> files;
    const std::string maps = read_proc_file(pid, "maps");
    // "ADDRESSES RIGHTS OFFSET DEVICE INODE PATH"
    for (const auto line : split(maps, "\n")) {
        const auto fields = split(line);
        if (fields.size() < 6 || !fields[5].starts_with('/')) continue;
        const FileId id{parse_device_number(fields[3], 16), parse_number<std::uint64_t>(fields[4]).value_or(0)};
        const bool is_written = contains(fields[1], "w") && fields[1].ends_with('s');
        files.push_back({id, std::string(line.substr(line.find('/'))), is_written});
    }
    return files;
}

// Of the file behind a link in /proc. Without statx, only a local file can be looked at without asking a server.
std::optional<FileStatus> status_behind(const Dir& folder, const std::string& link, const std::string& path,
                                        const std::vector<Mount>& mounts) {
    if (auto file = cached_status(folder, link, Links::follow)) return file;
    if (!is_local_filesystem(mount_of(mounts, path).value_or(Mount{}).type)) return std::nullopt;
    return local_status(folder, link, Links::follow);
}

// The paths that this process has for the folders which another one has bind-mounted, as a container's volumes are.
std::vector<std::string> bound_paths_of(Pid pid, const std::vector<Mount>& own_mounts) {
    std::vector<std::string> paths;
    for (const auto& bound : read_mounts(pid)) {
        for (const auto& own : own_mounts) {
            if (own.device != bound.device || own.root == bound.root || !is_within(bound.root, own.root)) continue;
            paths.push_back(normal_path(fmt::format("{}/{}", own.point, bound.root.substr(own.root.size()))));
        }
    }
    return paths;
}

}  // namespace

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

std::set<FileId> files_being_written() {
    std::set<FileId> written;
    const auto mounts = read_mounts(own_pid());
    for (const Pid pid : user_space_pids()) {
        for_each_open_file(pid, [&](const Dir& descriptors, const std::string& name, const std::string& path) {
            // The link's own mode says how the file is open.
            const auto link = path.starts_with('/') ? descriptors.status_of(name) : std::nullopt;
            if (!link || (link->st_mode & S_IWUSR) == 0) return;
            if (const auto file = status_behind(descriptors, name, path, mounts)) written.insert(file->id);
        });
        for (const auto& file : mapped_files_of(pid)) {
            if (file.is_written) written.insert(file.id);
        }
    }
    return written;
}

FilesInUse::FilesInUse(const std::set<Pid>& ignored) {
    const Dir proc = Dir::open("/proc");
    const auto mounts = read_mounts(own_pid());
    std::set<std::string> namespaces;
    for (const Pid pid : user_space_pids()) {
        if (pid == own_pid() || ignored.contains(pid)) continue;
        const auto its_namespace = proc.read_link(fmt::format("{}/ns/mnt", pid));
        if (its_namespace && namespaces.insert(*its_namespace).second) {
            for (auto& path : bound_paths_of(pid, mounts)) by_path_.emplace(std::move(path), pid);
        }
        const auto add = [&](const Dir& folder, const std::string& link, const std::string& path) {
            const auto file = path.starts_with('/') ? status_behind(folder, link, path, mounts) : std::nullopt;
            if (file) by_id_.emplace(file->id, pid);
        };
        for (const char* place : {"cwd", "root"}) {
            const std::string link = fmt::format("{}/{}", pid, place);
            add(proc, link, proc.read_link(link).value_or("/"));
        }
        for_each_open_file(pid, add);
        for (auto& file : mapped_files_of(pid)) {
            by_id_.emplace(file.id, pid);
            by_path_.emplace(std::move(file.path), pid);
        }
    }
}

std::optional<Pid> FilesInUse::user_of(FileId id, const Dir& folder, const std::string& name) const {
    if (const auto found = by_id_.find(id); found != by_id_.end()) return found->second;
    const auto mapped = by_path_.find(folder.path_of(name));
    return mapped == by_path_.end() ? std::nullopt : std::optional(mapped->second);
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
