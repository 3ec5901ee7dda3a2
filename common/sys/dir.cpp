// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/sys/dir.h"

#include <dirent.h>
#include <fcntl.h>
#include <glob.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <array>
#include <climits>

#include "common/sys/error.h"

namespace cgreap {
namespace {

constexpr int kDirFlags = O_RDONLY | O_DIRECTORY | O_CLOEXEC;

int code_of(int result) { return result == 0 ? 0 : errno; }

// The file, cgroup or process is no longer there.
bool means_gone(int code) { return code == ENOENT || code == ENODEV || code == ESRCH; }

// A regular file, and a file of the kernel's whose records are short, gives less than a buffer only at its end.
// That saves most files the second read. An invalid descriptor comes with its errno.
std::optional<std::string> read_to_short_read(const Fd& fd, const std::string& path) {
    std::array<char, 3072> buffer;  // NOLINT(cppcoreguidelines-pro-type-member-init): read fills it
    const auto count = fd ? ::read(fd.get(), buffer.data(), buffer.size()) : -1;
    int code = count < 0 ? errno : 0;
    std::string text;
    if (count > 0) text.assign(buffer.data(), static_cast<std::size_t>(count));
    if (code == EINTR || text.size() == buffer.size()) code = read_all(fd, text);
    // A threaded cgroup refuses to list processes; its domain lists them.
    if (means_gone(code) || code == EOPNOTSUPP) return std::nullopt;
    if (code != 0) throw SystemError(code, fd ? "read" : "open", path);
    return text;
}

}  // namespace

bool may_change_unseen(timespec changed) {
    // A time without a fraction is taken to come from a filesystem that counts in seconds.
    const Duration tick = changed.tv_nsec == 0 ? Duration(2s) : 50ms;
    return age_of(time_of(changed)) <= tick;
}

std::optional<std::string> read_file(const std::string& path, Bytes limit) {
    const Fd fd(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
    std::string text;
    const int code = fd ? read_all(fd, text, limit) : errno;
    if (means_gone(code)) return std::nullopt;
    if (code == EFBIG) throw Error("{} is larger than the limit of {}", escape(path), limit);
    if (code != 0) throw SystemError(code, "read", path);
    return text;
}

std::optional<std::string> read_short_file(const std::string& path) {
    return read_to_short_read(Fd(::open(path.c_str(), O_RDONLY | O_CLOEXEC)), path);
}

bool path_exists(const std::string& path) { return ::access(path.c_str(), F_OK) == 0; }

bool is_executable(const std::string& path) { return ::access(path.c_str(), X_OK) == 0; }

std::vector<std::string> expand_glob(const std::string& pattern) {
    glob_t found{};
    std::vector<std::string> paths;
    if (::glob(pattern.c_str(), 0, nullptr, &found) == 0) paths.assign(found.gl_pathv, found.gl_pathv + found.gl_pathc);
    ::globfree(&found);
    return paths;
}

std::optional<Dir> Dir::find(const std::string& path) {
    Fd fd(::open(path.c_str(), kDirFlags));
    if (fd) return Dir(std::move(fd), path);
    if (means_gone(errno)) return std::nullopt;
    throw SystemError(errno, "open", path);
}

Dir Dir::open(const std::string& path) {
    auto dir = find(path);
    if (!dir) throw SystemError(ENOENT, "open", path);
    return std::move(*dir);
}

std::string Dir::path_of(std::string_view name) const {
    // A job can nest cgroups without end, and the path only serves messages.
    if (path_.size() > PATH_MAX) return path_;
    return path_ + "/" + std::string(name);
}

void Dir::check(int code, std::string_view operation, std::string_view name) const {
    if (code != 0 && !means_gone(code)) throw SystemError(code, operation, path_of(name));
}

struct stat Dir::status() const {
    struct stat status {};
    if (::fstat(fd_.get(), &status) != 0) throw SystemError(errno, "stat", path_);
    return status;
}

std::optional<struct stat> Dir::status_of(const std::string& name) const {
    struct stat status {};
    const int code = code_of(::fstatat(fd_.get(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW));
    check(code, "stat", name);
    return code == 0 ? std::optional(status) : std::nullopt;
}

struct statfs Dir::filesystem() const {
    struct statfs figures {};
    if (::fstatfs(fd_.get(), &figures) != 0) throw SystemError(errno, "statfs", path_);
    return figures;
}

bool Dir::read_only() const { return (filesystem().f_flags & ST_RDONLY) != 0; }

std::optional<Dir> Dir::child(const std::string& name) const {
    Fd fd = open_file(name, kDirFlags);
    if (!fd) return std::nullopt;
    return Dir(std::move(fd), path_of(name));
}

std::optional<Dir> Dir::child(const DirEntry& entry) const {
    auto dir = child(entry.name);
    if (dir && dir->status().st_ino != entry.inode) return std::nullopt;
    return dir;
}

Dir Dir::open_relative(const char* name, std::string path) const {
    Fd fd(::openat(fd_.get(), name, kDirFlags));
    if (!fd) throw SystemError(errno, "open", path);
    return {std::move(fd), std::move(path)};
}

std::vector<DirEntry> Dir::list(bool directories_only) const {
    std::vector<DirEntry> found;
    for_each_entry([&](DirEntry entry, bool is_directory) {
        if (is_directory || !directories_only) found.push_back(std::move(entry));
        return true;
    });
    return found;
}

// getdents64 itself, since readdir costs a second descriptor and an allocation for each directory.
void Dir::for_each_entry(const std::function<bool(DirEntry entry, bool is_directory)>& visit) const {
    if (std::exchange(listed_, true)) ::lseek(fd_.get(), 0, SEEK_SET);
    alignas(dirent64) std::array<char, 32768> buffer;  // NOLINT(cppcoreguidelines-pro-type-member-init)
    while (true) {
        const auto filled = ::syscall(SYS_getdents64, fd_.get(), buffer.data(), buffer.size());
        if (filled == 0 || (filled < 0 && means_gone(errno))) return;
        if (filled < 0) throw SystemError(errno, "list", path_);
        for (long offset = 0; offset < filled;) {
            const auto* entry = reinterpret_cast<const dirent64*>(buffer.data() + offset);
            offset += entry->d_reclen;
            const std::string_view name = entry->d_name;
            if (name == "." || name == "..") continue;
            if (!visit({std::string(name), entry->d_ino}, entry->d_type == DT_DIR)) return;
        }
    }
}

Fd Dir::open_file(const std::string& name, int flags) const {
    Fd fd(::openat(fd_.get(), name.c_str(), flags | O_CLOEXEC | O_NOFOLLOW, 0600));
    if (!fd) check(errno, "open", name);
    return fd;
}

std::optional<std::string> Dir::read(const std::string& name) const {
    const std::string path = path_of(name);
    return read_to_short_read(Fd(::openat(fd_.get(), name.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW)), path);
}

std::optional<std::string> Dir::read_link(const std::string& name) const {
    std::array<char, PATH_MAX> target;  // NOLINT(cppcoreguidelines-pro-type-member-init)
    const auto length = ::readlinkat(fd_.get(), name.c_str(), target.data(), target.size());
    if (length < 0) return std::nullopt;
    return std::string(target.data(), static_cast<std::size_t>(length));
}

std::optional<std::uint64_t> Dir::read_number(const std::string& name) const {
    const auto text = read(name);
    return text ? parse_number<std::uint64_t>(trim(*text)) : std::nullopt;
}

int Dir::write(const std::string& name, std::string_view text) const {
    const Fd fd(::openat(fd_.get(), name.c_str(), O_WRONLY | O_CLOEXEC | O_NOFOLLOW));
    return fd ? write_all(fd.get(), text) : errno;
}

int Dir::make_dir(const std::string& name, mode_t mode) const {
    return code_of(::mkdirat(fd_.get(), name.c_str(), mode));
}

int Dir::remove_dir(const std::string& name) const {
    return code_of(::unlinkat(fd_.get(), name.c_str(), AT_REMOVEDIR));
}

int Dir::remove_file(const std::string& name) const { return code_of(::unlinkat(fd_.get(), name.c_str(), 0)); }

int Dir::rename(const std::string& from, const std::string& to) const {
    return code_of(::renameat(fd_.get(), from.c_str(), fd_.get(), to.c_str()));
}

}  // namespace cgreap
