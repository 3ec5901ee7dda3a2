// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <map>

#include "common/sys/file_status.h"

namespace cgreap {

// Visits each descriptor of a process, by its name in `descriptors` and the path that it shows.
// Neither comes from the file's own filesystem, so a stalled one cannot block this.
using OpenFileVisitor = std::function<void(const Dir& descriptors, const std::string& name, const std::string& path)>;
void for_each_open_file(Pid pid, const OpenFileVisitor& visit);

// One process's use of a file: it has it open or mapped, or is in that folder.
struct FileUse {
    Pid pid{};
    std::string_view path;
    FileStatus file;              // of a mapped file, only the id is known
    std::string_view descriptor;  // its number, if it has one
    bool is_mapped = false;
    bool is_written = false;
    std::string_view addresses;  // of a mapping
};

// The one scan of all the other processes' files. It can block, so call it in a child.
void for_each_file_use(const std::function<void(const FileUse&)>& visit);

// The files that living processes have open for writing, or have mapped so that they can write to them.
// Such a file is never opened or copied: on Lustre each close takes the file's pending write error from its writer,
// and on NFS it starts a flush. It can block, so call it in a child.
std::set<FileId> files_being_written();

// The files that living processes have open, mapped or mounted, or are in. It can block, so make it in a child.
class FilesInUse {
public:
    explicit FilesInUse(const std::set<Pid>& ignored);

    // One of the processes that use the file. It is zero for the server of a socket.
    std::optional<Pid> user_of(const FileStatus& file, const Dir& folder, const std::string& name) const;

private:
    std::map<FileId, Pid> by_id_;
    // For bind mounts, and because on btrfs a mapping shows another device number than its file does.
    std::map<std::string, Pid> by_path_;
    // A server's descriptor does not lead to its socket's file. These are the names as they were bound, relative ones
    // without their folders.
    std::set<std::string> sockets_;
};

// The numbers of the character devices that a process has open.
std::set<dev_t> open_devices(Pid pid);

// The processes that have the descriptor with which the directory is locked by flock.
std::vector<Pid> flock_holders(const Dir& dir);

}  // namespace cgreap
