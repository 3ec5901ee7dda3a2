// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/proc/open_files.h"

#include <sys/sysmacros.h>

#include "common/proc/mounts.h"
#include "common/proc/process.h"
#include "common/sys/error.h"
#include "common/sys/host.h"

namespace cgreap {
namespace {

void for_each_mapped_file(Pid pid, const std::function<void(const FileUse&)>& visit) {
    const std::string maps = read_proc_file(pid, "maps");
    // "ADDRESSES RIGHTS OFFSET DEVICE INODE PATH"
    for (const auto line : split(maps, "\n")) {
        const auto fields = split(line);
        if (fields.size() < 6 || !fields[5].starts_with('/')) continue;
        const FileId id{parse_device_number(fields[3], 16), parse_number<std::uint64_t>(fields[4]).value_or(0)};
        const bool is_written = contains(fields[1], "w") && fields[1].ends_with('s');
        visit({pid, line.substr(line.find('/')), {id}, "", true, is_written, fields[0]});
    }
}

// Of the file behind a link in /proc. Without statx, only a local file can be looked at without asking a server.
std::optional<FileStatus> status_behind(const Dir& folder, const std::string& link, const std::string& path,
                                        const std::vector<Mount>& mounts) {
    if (!path.starts_with('/')) return std::nullopt;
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

// The path is the eighth field, and may have blanks in it.
std::set<std::string> bound_sockets_seen_by(Pid pid) {
    std::set<std::string> names;
    const std::string table = read_proc_file(pid, "net/unix");
    for (const auto line : split(split_once(table, '\n').second, "\n")) {
        const auto fields = split(line);
        if (fields.size() < 8) continue;
        const auto path = line.substr(static_cast<std::size_t>(fields[7].data() - line.data()));
        names.emplace(path.starts_with('/') ? normal_path(path) : base_name(path));
    }
    return names;
}

// "1: FLOCK ADVISORY WRITE PID MAJOR:MINOR:INODE 0 EOF". A process that only waits for the lock has "->" in its line.
std::vector<Pid> lockers_in(std::string_view lines, std::string_view file) {
    std::vector<Pid> lockers;
    for (const auto line : split(lines, "\n")) {
        const auto words = split(line);
        if (words.size() < 7 || words[words.size() - 3] != file) continue;
        if (!contains(line, " FLOCK ") || contains(line, "->")) continue;
        lockers.push_back(parse_number<Pid>(words[words.size() - 4]).value_or(Pid{}));
    }
    return lockers;
}

// A killed process may live on in one stuck thread, and then only that thread shows its descriptors.
std::optional<Dir> find_descriptors(Pid pid) {
    const auto threads = Dir::find(fmt::format("/proc/{}/task", pid));
    for (const auto& thread : threads ? threads->subdirectories() : std::vector<DirEntry>{}) {
        auto descriptors = threads->child(thread.name + "/fdinfo");
        if (descriptors && !descriptors->entries().empty()) return descriptors;
    }
    return std::nullopt;
}

bool holds_flock(Pid pid, std::string_view file) {
    const auto descriptors = find_descriptors(pid);
    return descriptors && std::ranges::any_of(descriptors->entries(), [&](const DirEntry& entry) {
               return !lockers_in(descriptors->read(entry.name).value_or(""), file).empty();
           });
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

void for_each_file_use(const std::function<void(const FileUse&)>& visit) {
    const Dir proc = Dir::open("/proc");
    const auto mounts = read_mounts(own_pid());
    for (const Pid pid : user_space_pids()) {
        if (pid == own_pid()) continue;
        for (const char* place : {"cwd", "root"}) {
            const std::string link = fmt::format("{}/{}", pid, place);
            const std::string path = proc.read_link(link).value_or("/");
            if (const auto folder = status_behind(proc, link, path, mounts)) visit({pid, path, *folder});
        }
        for_each_open_file(pid, [&](const Dir& descriptors, const std::string& name, const std::string& path) {
            const auto file = status_behind(descriptors, name, path, mounts);
            // The link's own mode says how the file is open.
            const auto link = file ? descriptors.status_of(name) : std::nullopt;
            if (file && link) visit({pid, path, *file, name, false, (link->st_mode & S_IWUSR) != 0});
        });
        for_each_mapped_file(pid, visit);
    }
}

std::set<FileId> files_being_written() {
    std::set<FileId> written;
    for_each_file_use([&](const FileUse& use) {
        if (use.is_written) written.insert(use.file.id);
    });
    return written;
}

FilesInUse::FilesInUse(const std::set<Pid>& ignored) {
    const Dir proc = Dir::open("/proc");
    const auto mounts = read_mounts(own_pid());
    std::set<std::string> namespaces;
    Pid last_pid{};
    for_each_file_use([&](const FileUse& use) {
        if (ignored.contains(use.pid)) return;
        by_id_.emplace(use.file.id, use.pid);
        if (use.is_mapped) by_path_.emplace(use.path, use.pid);
        if (std::exchange(last_pid, use.pid) == use.pid) return;
        const auto its_namespace = proc.read_link(fmt::format("{}/ns/mnt", use.pid));
        if (!its_namespace || !namespaces.insert(*its_namespace).second) return;
        for (auto& path : bound_paths_of(use.pid, mounts)) by_path_.emplace(std::move(path), use.pid);
        sockets_.merge(bound_sockets_seen_by(use.pid));
    });
}

std::optional<Pid> FilesInUse::user_of(const FileStatus& file, const Dir& folder, const std::string& name) const {
    if (const auto found = by_id_.find(file.id); found != by_id_.end()) return found->second;
    const std::string path = folder.path_of(name);
    if (S_ISSOCK(file.mode) && (sockets_.contains(path) || sockets_.contains(name))) return Pid{};
    const auto mapped = by_path_.find(path);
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

std::vector<Pid> flock_holders(const Dir& dir) {
    const auto status = dir.status();
    const std::string file = fmt::format("{:02x}:{:02x}:{}", major(status.st_dev), minor(status.st_dev), status.st_ino);
    const auto lacks_lock = [&](Pid pid) {
        return value_unless_failed([&] { return holds_flock(pid, file); }) != true;
    };
    auto holders = lockers_in(read_file("/proc/locks").value_or(""), file);
    const bool is_locked = !holders.empty();
    std::erase_if(holders, lacks_lock);
    if (!holders.empty() || !is_locked) return holders;

    // The process that took the lock has exited, as flock(1) does, and others have inherited its descriptor.
    holders = user_space_pids();
    std::erase_if(holders, lacks_lock);
    return holders;
}

}  // namespace cgreap
