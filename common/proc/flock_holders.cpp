// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/proc/flock_holders.h"

#include <sys/sysmacros.h>

#include "common/base/error.h"
#include "common/base/format.h"
#include "common/base/text.h"
#include "common/proc/process.h"

namespace cgreap {
namespace {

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
